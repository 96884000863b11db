package html

import (
	"cmp"
	"io"
	"slices"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/report/internal/compare"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

type comparisonView struct {
	*compare.Comparison
	Title     string
	Simulated bool
	Axis      axis
	Standings []standings
	Sections  []*section
}

type standings struct {
	compare.VerdictPair
	Title, ClassA, ClassB string
}

// WriteComparison writes the page that sets two runs side by side.
func WriteComparison(w io.Writer, c *compare.Comparison) error {
	step := max(c.A.Grid.Step, c.B.Grid.Step)
	v := comparisonView{Comparison: c, Title: "Two runs compared", Simulated: c.A.Manifest.Simulated || c.B.Manifest.Simulated,
		Axis: axis{Grid: series.Cover(0, max(c.A.Grid.Step*series.Micros(c.A.Grid.Len), c.B.Grid.Step*series.Micros(c.B.Grid.Len)), step)}}
	for _, pair := range c.Verdicts {
		v.Standings = append(v.Standings, standings{pair, areaTitle(pair.Area), standingClass(pair.A), standingClass(pair.B)})
	}
	figures := &section{ID: "figures", Title: "Figures", Lead: compare.Caveat, Tables: []*table{figureTable(c)}}
	setup := &section{ID: "setup", Title: "Hosts and setup", Remarks: c.Hosts()}
	var rows [][]cell
	for _, s := range c.Setup {
		rows = append(rows, []cell{words(s.Name), sentence(cmp.Or(s.A, compare.Absent)), sentence(cmp.Or(s.B, compare.Absent))})
	}
	setup.addTable((&table{ID: "settings", Title: "Set up differently", Header: []string{"What", "A", "B"}, Align: "lll"}).setRows(rows))
	v.Sections = slices.DeleteFunc([]*section{figures, overlays(c, v.Axis), setup}, (*section).empty)
	return render(w, "comparison", v)
}

func figureTable(c *compare.Comparison) *table {
	var rows [][]cell
	for _, r := range c.Rows {
		value := func(v compare.Value) cell { return number(v.Number, v.Known, r.Write).with(v.Marks) }
		change := number(r.Difference(), r.Known(), func(float64) string { return r.Change() })
		rows = append(rows, []cell{words(r.Label), value(r.A), value(r.B), change.withBar(r.Difference(), 0)})
	}
	return (&table{ID: "differences", Title: "The greatest difference first", Header: []string{"Figure", "A", "B", "B against A"}, Align: "lrrr"}).setRows(rows)
}

func overlays(c *compare.Comparison, a axis) *section {
	s := &section{ID: "course", Title: "Over time", Lead: "All hosts together, each run from its own start."}
	for _, q := range quantities() {
		if !slices.Contains([]string{"sent", "wait", "read", "written", "metadata"}, q.id) {
			continue
		}
		both := &chart{ID: q.id, Title: q.title, Axis: a, Unit: q.unit, Tall: true}
		both.addPeaks("A", "first area", fromStart(c.A, q, a))
		both.addPeaks("B", "second", fromStart(c.B, q, a))
		if slices.ContainsFunc(both.Curves, func(c curve) bool { return slices.ContainsFunc(c.Values, func(v float64) bool { return v > 0 }) }) {
			s.Charts = append(s.Charts, both)
		}
	}
	return s
}

// fromStart puts a run's quantity on an axis that begins at zero, and whose steps may be longer.
func fromStart(run compare.Run, q quantity, a axis) heat.Source {
	signal := run.Signal(q.kind, q.metric)
	if signal == nil {
		return nil
	}
	at := rates(signal.Sum)
	return func(i int) (float64, series.Marks) {
		return greatest(at, int(a.Time(i)/run.Grid.Step), min(int(a.Time(i+1)/run.Grid.Step), run.Grid.Len))
	}
}
