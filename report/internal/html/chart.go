package html

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

// chartHeight is a chart's height in its own units.
const chartHeight = 1000

// chart is curves over time, a heat map, or the first above the second.
type chart struct {
	ID, Title, Summary, Note string
	Axis                     axis
	Unit                     unit
	Top                      float64
	Curves                   []curve
	Heat                     *heatView
	// Spans are the findings whose evidence is here.
	Spans      []span
	SpanHeight int
	// Tall charts stand alone.
	Tall bool
}

// curve is a value for each column, NaN where it is unknown.
type curve struct {
	Label string `json:"label"`
	// Class is its look. "least" and "greatest" are the edges of one band.
	Class  string  `json:"class"`
	Values numbers `json:"values"`
	// Names say whose value each is.
	Names []string `json:"names,omitempty"`
	// Marked lists the columns with a quality mark.
	Marked []int `json:"marked,omitempty"`
}

type numbers []float64

// MarshalJSON gives four figures, and null for what is unknown.
func (n numbers) MarshalJSON() ([]byte, error) {
	out := []byte{'['}
	for i, v := range n {
		if i > 0 {
			out = append(out, ',')
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			out = append(out, "null"...)
		} else {
			out = strconv.AppendFloat(out, v, 'g', 4, 64)
		}
	}
	return append(out, ']'), nil
}

// add appends a column.
func (c *curve) add(v float64, known, marked bool) {
	if !known {
		v = math.NaN()
	} else if marked {
		c.Marked = append(c.Marked, len(c.Values))
	}
	c.Values = append(c.Values, v)
}

// addPeaks adds the curve of a source's greatest value in each column.
func (c *chart) addPeaks(label, class string, at heat.Source) {
	if at == nil {
		return
	}
	peaks := curve{Label: label, Class: class}
	for column := range c.Axis.Columns() {
		r := heat.Read(at, c.Axis.Len, column)
		peaks.add(r.Greatest, r.Steps > 0, r.Marked)
		c.Top = max(c.Top, c.Unit.ceiling(r.Greatest))
	}
	c.Curves = append(c.Curves, peaks)
}

// addSpreads adds the mean member, within the band from the least to the greatest.
func (c *chart) addSpreads(m *heat.Map, noun string, members []member) {
	greatest, least := curve{Label: "greatest", Class: "greatest"}, curve{Label: "least", Class: "least"}
	mean := curve{Label: "mean " + noun, Class: "first"}
	for _, s := range m.Spreads {
		greatest.add(s.Greatest, s.Members > 0, false)
		least.add(s.Least, s.Members > 0, false)
		mean.add(s.Mean(), s.Members > 0, s.Marked)
		greatest.Names = append(greatest.Names, name(members[s.GreatestMember].name))
		least.Names = append(least.Names, name(members[s.LeastMember].name))
	}
	if m.Members == 1 {
		greatest.Label, greatest.Class, greatest.Names, greatest.Marked = name(members[0].name), "first area", nil, mean.Marked
		c.Curves = []curve{greatest}
		return
	}
	c.Curves = []curve{greatest, mean, least}
}

func (c *chart) y(v float64) int { return chartHeight - int(math.Round(chartHeight*min(v/c.Top, 1))) }

// runs calls f for each run of columns for which in holds.
func runs(columns int, in func(int) bool, f func(from, to int)) {
	for from := 0; from < columns; from++ {
		to := from
		for to < columns && in(to) {
			to++
		}
		if to > from {
			f(from, to)
		}
		from = to
	}
}

func (c curve) known(column int) bool { return !math.IsNaN(c.Values[column]) }

// stairs goes on from the edge of column from, up to that of column to, either way.
func (c *chart) stairs(out *strings.Builder, values numbers, from, to int) {
	step, behind := 1, 0
	if to < from {
		step, behind = -1, 1
	}
	for x := from; x != to; {
		y := c.y(values[x-behind])
		for x != to && c.y(values[x-behind]) == y {
			x += step
		}
		fmt.Fprintf(out, "V%dH%d", y, x)
	}
}

// shape is a path and its look.
type shape struct{ Class, Path string }

// Shapes draws the curves. Where a value is unknown a curve breaks off.
func (c *chart) Shapes() (shapes []shape) {
	for _, cv := range slices.Backward(c.Curves) {
		var line, area strings.Builder
		runs(len(cv.Values), cv.known, func(from, to int) {
			fmt.Fprintf(&line, "M%d %d", from, c.y(cv.Values[from]))
			if c.stairs(&line, cv.Values, from, to); cv.Class == "greatest" {
				c.stairs(&line, c.Curves[len(c.Curves)-1].Values, to, from)
			}
			fmt.Fprintf(&area, "M%d %d", from, chartHeight)
			c.stairs(&area, cv.Values, from, to)
			fmt.Fprintf(&area, "V%dZ", chartHeight)
		})
		switch {
		case cv.Class == "least":
		case cv.Class == "greatest":
			shapes = slices.Insert(shapes, 0, shape{"band", line.String()})
		case strings.HasSuffix(cv.Class, "area"):
			shapes = append(shapes, shape{"fill " + cv.Class, area.String()}, shape{"line " + cv.Class, line.String()})
		default:
			shapes = append(shapes, shape{"line " + cv.Class, line.String()})
		}
	}
	return append(shapes, shape{"marked", c.MarkedStrip()})
}

// MarkedStrip runs along the top where a value has a quality mark.
func (c *chart) MarkedStrip() string {
	marked := make([]bool, c.Axis.Columns())
	for _, cv := range c.Curves {
		for _, column := range cv.Marked {
			marked[column] = true
		}
	}
	var out strings.Builder
	runs(len(marked), func(i int) bool { return marked[i] }, func(from, to int) { fmt.Fprintf(&out, "M%d 0H%dv45H%dZ", from, to, from) })
	return out.String()
}

// Ground covers the columns in which anything is known; elsewhere the hatching
// behind the chart shows.
func (c *chart) Ground() string {
	var out strings.Builder
	runs(c.Axis.Columns(), func(i int) bool {
		for _, cv := range c.Curves {
			if cv.known(i) {
				return true
			}
		}
		return false
	}, func(from, to int) { fmt.Fprintf(&out, "M%d 0H%dV%dH%dZ", from, to, chartHeight, from) })
	return out.String()
}

// Scale writes a share of the top.
func (c *chart) Scale(share float64) string { return c.Unit.rate(share * c.Top) }

// chartData is what the script shows on hover.
type chartData struct {
	Unit   unit     `json:"unit"`
	Top    float64  `json:"top"`
	Curves []curve  `json:"curves"`
	Rows   []string `json:"rows,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Data is for the script.
func (c *chart) Data() chartData {
	d := chartData{Unit: c.Unit, Top: c.Top, Curves: c.Curves}
	if c.Heat != nil {
		d.Rows, d.Notes = c.Heat.names, c.Heat.notes
	}
	return d
}
