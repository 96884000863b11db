package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
	"github.com/ibprof/ibprof/report/internal/page"
)

// fabricLinks is how many of the busiest links are shown, and of the most stalled.
const fabricLinks = 2

func fabricSection(r *merge.Result) page.Section {
	f := r.Fabric
	if f == nil || len(f.Part.Members) == 0 {
		return page.Section{}
	}
	s := page.Section{Heading: "Fabric: the busiest and most stalled links, with everybody's traffic"}
	links := fabricTable(f)
	if len(links.Rows) == 0 {
		s.Heading = "Fabric"
	}
	s.Add(links)
	remarks := []string{fabricPlacement(f), fabricFaults(f), fabricForeign(f), fabricCoverage(r)}
	s.Add(page.Paragraph(strings.Join(slices.DeleteFunc(remarks, func(s string) bool { return s == "" }), " ")))
	return s
}

func fabricTable(f *merge.Fabric) page.Table {
	const width = 12
	t := page.Table{Header: []string{"", "mean", "peak", "over time", "wait ticks"}, Align: "lrrlr"}
	share := func(l fabric.Load) string {
		if part, known := l.Utilisation(); known {
			return amount(l.Bytes, func(float64) string { return units.Percent(part) })
		}
		rate, _ := l.BytesPerSecond()
		return amount(l.Bytes, func(float64) string { return units.ByteRate(rate) })
	}
	var shown []fabric.PortID
	for _, l := range append(f.Busiest(fabricLinks), f.MostStalled(fabricLinks)...) {
		if i, ok := f.Link(l.From.PortID); ok && !slices.Contains(shown, l.From.PortID) {
			shown = append(shown, l.From.PortID)
			line := page.Sparkline(len(f.Steps), width, func(step int) (float64, bool) { return f.Steps[step].Links[i].BytesPerSecond() })
			t.Rows = append(t.Rows, []string{fmt.Sprintf("%v > %v", l.From, l.To), share(l.Load), share(l.Peak), line, amount(l.Wait, units.Count)})
		}
	}
	return t
}

// fabricFaults counts the job's cables with a fault. Findings name those that
// matter, and the JSON report has them all.
func fabricFaults(f *merge.Fabric) string {
	var parts []string
	count := func(what string, n int, cable func(int) fabric.Cable) {
		cables := map[fabric.PortID]bool{}
		for i := range n {
			if c := cable(i); c.Job && !cables[c.Peer.PortID] {
				cables[c.At.PortID] = true
			}
		}
		if len(cables) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", len(cables), what))
		}
	}
	count("had errors", len(f.Errors), func(i int) fabric.Cable { return f.Errors[i].Cable })
	count("had an outage", len(f.Outages), func(i int) fabric.Cable { return f.Outages[i].Cable })
	count("ran below full rate", len(f.Degraded), func(i int) fabric.Cable { return f.Degraded[i].Cable })
	if len(parts) == 0 {
		return ""
	}
	return "Of its cables, " + strings.Join(parts, ", ") + "."
}

func fabricPlacement(f *merge.Fabric) string {
	p := f.Placement
	switch {
	case len(p.Leaves) == 0:
		return ""
	case len(p.Leaves) == 1:
		return fmt.Sprintf("The job is on one switch, %s.", p.Leaves[0].Name)
	}
	text := fmt.Sprintf("The job is on %d leaf switches", len(p.Leaves))
	if p.FewestLeaves < len(p.Leaves) {
		text += fmt.Sprintf(" (%d would do)", p.FewestLeaves)
	}
	if p.Hops > 1 {
		text += fmt.Sprintf(", up to %d switches apart", p.Hops)
	}
	return text + "."
}

// fabricForeign gives the leaf with the most traffic that was not the job's, if
// that is more than management's chatter.
func fabricForeign(f *merge.Fabric) string {
	const leastBytes, leastShare = 1e6, 0.01
	var most, total uint64
	var where string
	for _, b := range f.Foreign {
		if b.Out.Value > most {
			most, total, where = b.Out.Value, b.OutTotal.Value, "left "+b.Leaf.Name
		}
		if b.In.Value > most {
			most, total, where = b.In.Value, b.InTotal.Value, "entered "+b.Leaf.Name
		}
	}
	if most < leastBytes || float64(most) < leastShare*float64(total) {
		return ""
	}
	return fmt.Sprintf("At least %s of the %s that %s was not the job's.", units.Bytes(float64(most)), units.Bytes(float64(total)), where)
}

// fabricCoverage says where the sweeps' time is much unlike the job's.
func fabricCoverage(r *merge.Result) string {
	f, much := r.Fabric, max((r.End-r.Start)/10, series.Second)
	var remarks []string
	if f.Sweeps < 2 {
		return "It takes two sweeps to know loads and errors, and there were fewer."
	}
	if f.Unseen > much {
		remarks = append(remarks, fmt.Sprintf("The sweeps miss %s of this time.", duration(f.Unseen)))
	}
	if f.Outside > much {
		remarks = append(remarks, fmt.Sprintf("These figures include %s from before or after the time of this report.", duration(f.Outside)))
	}
	return strings.Join(remarks, " ")
}
