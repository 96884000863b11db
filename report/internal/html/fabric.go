package html

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

const (
	// maxLinksDrawn is the most links that are drawn over time.
	maxLinksDrawn = 12
	// maxLinkRows is the most rows of a table of links, leaves or faults.
	maxLinkRows = 200
)

func (b *builder) fabric() *section {
	s, f := &section{ID: "fabric", Title: "Fabric"}, b.Fabric
	if f == nil || len(f.Placement.Leaves) == 0 {
		return s
	}
	s.Lead = fmt.Sprintf("The job's ports are on %s, where %d could hold them, and its hosts are at most %s apart. A switch's port carries everybody's traffic.",
		plural(len(f.Placement.Leaves), "leaf", "leaves"), f.Placement.FewestLeaves, plural(f.Placement.Hops, "switch", "switches"))
	s.Fabric = b.drawFabric()
	links := b.rankedLinks()
	if f.Sweeps > 1 && len(links) > 0 {
		s.Charts = []*chart{b.linkChart(links)}
		if c := b.foreignChart(); c != nil {
			s.Charts = append(s.Charts, c)
		}
	}
	s.addTable(b.faultTable())
	return s
}

// fabricRemarks says what the sweeps missed.
func (b *builder) fabricRemarks() (remarks []string) {
	f := b.Fabric
	if f == nil {
		return []string{"The fabric's switches were not observed."}
	}
	if f.Sweeps < 2 {
		return []string{"The fabric was swept less than twice, so its load and errors are unknown."}
	}
	remarks = append(remarks, fmt.Sprintf("The fabric was swept %d times. A link's load is its mean from one sweep to the next, so shorter bursts are flattened.", f.Sweeps))
	if f.Unseen > b.Grid.Step {
		remarks = append(remarks, "The sweeps do not cover "+duration(f.Unseen)+" of the time.")
	}
	if f.Outside > b.Grid.Step {
		remarks = append(remarks, "The fabric's totals include "+duration(f.Outside)+" before or after this time.")
	}
	if len(f.Part.Unmatched) > 0 {
		remarks = append(remarks, "Not found in the fabric: "+some(f.Part.Unmatched, maxSubjects)+".")
	}
	for _, u := range f.Unread {
		remarks = append(remarks, fmt.Sprintf("%s missed sweeps (%s), such as %s.", units.Plural(u.Ports, "port"), u.Reason, name(u.First.String())))
	}
	if len(f.Blind) > 0 {
		remarks = append(remarks, fmt.Sprintf("On %s, such as %s, an error counter was full from the start, so new errors could not show.",
			units.Plural(len(f.Blind), "port"), name(f.Blind[0].At.String())))
	}
	return remarks
}

// findingOn is the gravest finding that names either end of a link.
func (b *builder) findingOn(l *fabric.LinkSummary) *finding {
	from, to := b.named[l.From.String()], b.named[l.To.String()]
	if from == nil || to != nil && to.Number < from.Number {
		return to
	}
	return from
}

func linkTitle(l *fabric.LinkSummary) string {
	return name(l.From.String()) + " → " + name(l.To.String())
}

// rankedLinks lists the job's links and those that findings name: the latter
// first, and then by their peak load.
func (b *builder) rankedLinks() (links []int) {
	rank := make([]float64, len(b.Fabric.Links))
	for i := range b.Fabric.Links {
		l := &b.Fabric.Links[i]
		named := b.findingOn(l) != nil
		if rank[i], _ = l.Peak.Utilisation(); named {
			rank[i] += 2
		}
		if l.Job || named {
			links = append(links, i)
		}
	}
	slices.SortStableFunc(links, func(i, j int) int { return cmp.Compare(rank[j], rank[i]) })
	return links
}

// swept gives each step of the page the greatest value of the fabric's steps that overlap it.
func (b *builder) swept(value heat.Source) heat.Source {
	steps := b.Fabric.Steps
	return func(i int) (float64, series.Marks) {
		// A sweep is a little late, and must not reach into the next step for that.
		from, to := b.axis.Time(i)+b.axis.Step/10, b.axis.Time(i+1)-b.axis.Step/10
		return greatest(value, sort.Search(len(steps), func(j int) bool { return steps[j].To > from }),
			sort.Search(len(steps), func(j int) bool { return steps[j].From >= to }))
	}
}

// greatest is the peak of the steps from from up to to.
func greatest(at heat.Source, from, to int) (top float64, marks series.Marks) {
	known := false
	for i := from; i < to; i++ {
		if v, m := at(i); m.Known() {
			top, marks, known = max(top, v), marks|m, true
		}
	}
	return top, markUnknown(marks, known)
}

func markUnknown(marks series.Marks, known bool) series.Marks {
	if !known {
		return series.Unknown
	}
	return marks
}

func (b *builder) linkChart(links []int) *chart {
	f, n := b.Fabric, min(len(links), maxLinksDrawn)
	m, members := heat.New(n, b.axis.Len), make([]member, n)
	for row, i := range links[:n] {
		members[row] = member{name: f.Links[i].From.String(), flagged: b.findingOn(&f.Links[i]) != nil}
		m.Add(row, b.swept(func(step int) (float64, series.Marks) {
			load := f.Steps[step].Links[i]
			used, known := load.Utilisation()
			return used, markUnknown(load.Bytes.Marks, known)
		}))
	}
	c := &chart{ID: "link-load", Title: "Load of the fullest links", Axis: b.axis, Unit: share, Top: 1,
		Summary: fmt.Sprintf("%d of %d, each named by its sending port", n, len(links))}
	c.addHeat(m, "link", members)
	return c
}

// foreignChart is nil if no other traffic can be proved on the job's leaves.
func (b *builder) foreignChart() *chart {
	f := b.Fabric
	if !slices.ContainsFunc(f.Foreign, func(l fabric.Foreign) bool { return max(l.Out.Value, l.In.Value) > 0 }) {
		return nil
	}
	m, members := heat.New(len(f.Foreign), b.axis.Len), make([]member, len(f.Foreign))
	for i, leaf := range f.Foreign {
		members[i].name = leaf.Leaf.Name
		m.Add(i, b.swept(func(j int) (float64, series.Marks) {
			step := f.Steps[j]
			out, in := step.Leaves[i].Out, step.Leaves[i].In
			return float64(max(out.Value, in.Value)) / (step.To - step.From).Seconds(), markUnknown(out.Marks|in.Marks, out.Known || in.Known)
		}))
	}
	c := &chart{ID: "foreign", Title: "Others' traffic", Summary: "at least this much left or entered each of the job's leaves",
		Axis: b.axis, Unit: byteRate, Top: byteRate.ceiling(m.Peak())}
	c.addHeat(m, "switch", members)
	return c
}

func (b *builder) linkTable() *table {
	links := b.rankedLinks()
	t := &table{ID: "links", Title: "Links", Align: "lllrrrrr", Header: []string{"From", "To", "Rate", "Carried", "Others', at least", "Wait ticks", "Mean load", "Peak load"}}
	if len(links) > maxLinkRows {
		t.Note = fmt.Sprintf("%d of %d: those that findings name, and the fullest.", maxLinkRows, len(links))
	}
	var rows [][]cell
	for _, i := range links[:min(len(links), maxLinkRows)] {
		l := &b.Fabric.Links[i]
		mean, meanKnown := l.Utilisation()
		peak, peakKnown := l.Peak.Utilisation()
		rows = append(rows, []cell{words(l.From.String()).flag(b.findingOn(l) != nil), words(l.To.String()), words(l.Rate.String()), amount(l.Bytes, units.Bytes),
			amount(l.Foreign, units.Bytes), amount(l.Wait, units.Count), percent(mean, meanKnown).with(l.Bytes.Marks), percent(peak, peakKnown).withBar(mean, peak)})
	}
	return t.setRows(rows)
}

// fault is something that was wrong with a cable.
type fault struct {
	fabric.Cable
	what     string
	from, to series.Micros
}

func (b *builder) faults() (all []fault) {
	for _, o := range b.Fabric.Outages {
		what := "went down " + plural(int(o.Drops), "time", "times") + " at least"
		if o.Drops == 0 {
			what = "down throughout"
		}
		all = append(all, fault{o.Cable, what, max(series.At(o.From), b.Start), max(series.At(o.To), b.Start)})
	}
	for _, d := range b.Fabric.Degraded {
		all = append(all, fault{d.Cable, fmt.Sprintf("ran at %s, and can do %s", d.Rate, d.Best), 0, 0})
	}
	for _, e := range b.Fabric.Errors {
		what := fmt.Sprintf("%s rose by %s", e.Counter, units.Count(float64(e.Count.Value)))
		if e.Count.Marks != 0 {
			what += " (" + e.Count.Marks.String() + ")"
		}
		all = append(all, fault{e.Cable, what, series.At(e.From), series.At(e.To)})
	}
	// Those on the job's cables come first.
	others := slices.DeleteFunc(slices.Clone(all), func(f fault) bool { return f.Job })
	return append(slices.DeleteFunc(all, func(f fault) bool { return !f.Job }), others...)
}

func (b *builder) faultTable() *table {
	t := &table{ID: "faults", Title: "Faults on cables", Align: "llllr", Header: []string{"At", "Other end", "Used by", "What", "Within"}}
	faults := b.faults()
	if len(faults) > maxLinkRows {
		t.Note = fmt.Sprintf("The first %d of %d. The JSON report has all.", maxLinkRows, len(faults))
	}
	var rows [][]cell
	for _, f := range faults[:min(len(faults), maxLinkRows)] {
		user, when := "others", cell{}
		if f.Job {
			user = "this job"
		}
		if f.to > f.from {
			when = b.axis.when(f.from, f.to)
		}
		rows = append(rows, []cell{words(f.At.String()).flag(b.named[f.At.String()] != nil), words(f.Peer.String()), words(user), sentence(f.what), when})
	}
	return t.setRows(rows)
}

func (b *builder) leafTable() *table {
	t := &table{ID: "leaves", Title: "Leaves", Align: "lrrrrrr",
		Header: []string{"Leaf", "The job's ports", "All hosts' ports", "Out", "Others', at least", "In", "Others', at least"}}
	leaves := slices.Clone(b.Fabric.Foreign)
	if len(leaves) > maxLinkRows {
		slices.SortStableFunc(leaves, func(a, b fabric.Foreign) int { return cmp.Compare(b.Out.Value+b.In.Value, a.Out.Value+a.In.Value) })
		leaves, t.Note = leaves[:maxLinkRows], fmt.Sprintf("The %d of %d with the most traffic of others.", maxLinkRows, len(leaves))
	}
	var rows [][]cell
	for _, l := range leaves {
		rows = append(rows, []cell{words(l.Leaf.Name), count(l.Leaf.JobPorts), count(l.Leaf.HostPorts),
			amount(l.OutTotal, units.Bytes), amount(l.Out, units.Bytes), amount(l.InTotal, units.Bytes), amount(l.In, units.Bytes)})
	}
	return t.setRows(rows)
}
