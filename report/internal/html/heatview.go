package html

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

// member is one host, port or target of a heat map.
type member struct {
	name string
	// flagged says that a finding names it.
	flagged bool
}

// heatView is a heat map with its labels, and each row's mean and peak beside it.
type heatView struct {
	Map          *heat.Map
	Height       int
	Labels       []label
	Means, Peaks string
	// names and notes describe each group on hover.
	names, notes []string
}

const (
	// The most pixels of a row and of a map, and the pixels that a label needs.
	rowPixels, mapPixels, labelPixels = 16, 2 * heat.MaxRows, 14
)

func (c *chart) addHeat(m *heat.Map, noun string, members []member) {
	groups := m.Groups()
	v := &heatView{Map: m, Height: groups * min(rowPixels, mapPixels/groups)}
	if groups > 16 && groups <= 32 {
		v.Height = groups * 5
	}
	var means, peaks strings.Builder
	var labels []label
	for g := range groups {
		from, to := m.Group(g)
		l := label{At: (float64(g) + 0.5) / float64(groups), Text: members[from].name}
		if i := slices.IndexFunc(members[from:to], func(m member) bool { return m.flagged }); i >= 0 {
			l.Text, l.Flagged = members[from+i].name, true
		}
		labels = append(labels, l)
		title := name(members[from].name)
		if to-from > 1 {
			title += " to " + name(members[to-1].name)
		}
		note := ""
		if mean, peak := m.Courses[g].Means, m.Courses[g].Peaks; mean.Members > 0 {
			fmt.Fprintf(&means, "M0 %d.1h%dv.8H0Z", g, chartHeight-c.y(mean.Least))
			fmt.Fprintf(&peaks, "M0 %d.1h%dv.8H0Z", g, chartHeight-c.y(peak.Greatest))
			whose := func(v float64, i int) string { return c.Unit.rate(v) + " (" + name(members[i].name) + ")" }
			if note = fmt.Sprintf("mean %s, peak %s", c.Unit.rate(mean.Least), c.Unit.rate(peak.Greatest)); to-from > 1 {
				note = fmt.Sprintf("means from %s to %s, peak %s",
					whose(mean.Least, mean.LeastMember), whose(mean.Greatest, mean.GreatestMember), whose(peak.Greatest, peak.GreatestMember))
			}
		}
		v.names, v.notes = append(v.names, title), append(v.notes, note)
	}
	v.Means, v.Peaks, v.Labels, c.Heat = means.String(), peaks.String(), thin(labels, v.Height), v
	if m.Per > 1 {
		c.Note = fmt.Sprintf("A row shows the greatest of %d; its lower half shows the least %s where that is far lower, or unknown.", m.Per, noun)
	}
}

// thin keeps the labels that have room, the flagged ones first.
func thin(labels []label, height int) (kept []label) {
	every := 1
	if height < len(labels)*labelPixels {
		every = (2*labelPixels*len(labels) + height - 1) / height
	}
	for _, flagged := range []bool{true, false} {
		for i, l := range labels {
			crowded := slices.ContainsFunc(kept, func(k label) bool { return math.Abs(k.At-l.At)*float64(height) < labelPixels-1 })
			if l.Flagged == flagged && !crowded && (flagged || i%every == 0) {
				l.Text = shortName(l.Text, 17)
				kept = append(kept, l)
			}
		}
	}
	return kept
}

// picture is the whole attribute, since the template would escape each plus sign of a URL.
func picture(m *heat.Map, top float64) (template.HTMLAttr, error) {
	image, err := heat.Picture(m.Cells(top))
	return template.HTMLAttr(`href="data:image/png;base64,` + base64.StdEncoding.EncodeToString(image) + `"`), err
}
