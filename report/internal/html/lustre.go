package html

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
	"github.com/ibprof/ibprof/report/internal/merge"
)

const (
	// maxFilesystemsDrawn have charts; the tables have all.
	maxFilesystemsDrawn = 2
	// maxLustreRows is the most rows of a table of targets or servers.
	maxLustreRows = 400
)

// direction is one of the three things that a file system does.
type direction struct {
	id, title string
	unit      unit
	flow      func(merge.IO) merge.Flow
	share     func(*merge.Filesystem) merge.Part
}

func directions() []direction {
	return []direction{
		{"all-read", "Read", byteRate, func(io merge.IO) merge.Flow { return io.Read }, func(fs *merge.Filesystem) merge.Part { return fs.Share.Read }},
		{"all-written", "Written", byteRate, func(io merge.IO) merge.Flow { return io.Write }, func(fs *merge.Filesystem) merge.Part { return fs.Share.Write }},
		{"all-metadata", "Metadata operations", countRate, func(io merge.IO) merge.Flow { return io.Metadata }, func(fs *merge.Filesystem) merge.Part { return fs.Share.Metadata }},
	}
}

func (b *builder) lustre() *section {
	s := &section{ID: "lustre", Title: "Lustre", Lead: "The hosts' figures count calls, also those that a cache answered. The servers' figures are of all jobs."}
	if b.Lustre == nil {
		b.addQuantities(s, record.KindMount)
		return s
	}
	for i, fs := range b.Lustre.Filesystems[:min(len(b.Lustre.Filesystems), maxFilesystemsDrawn)] {
		for _, c := range append(b.serverCharts(fs), b.targetChart(fs)...) {
			if s.Charts = append(s.Charts, c); i > 0 {
				c.ID += fmt.Sprint("-", i+1)
			}
		}
	}
	b.addQuantities(s, record.KindMount)
	s.addTable(b.filesystemTable())
	s.addTable(b.targetTable())
	s.addTable(b.operationTable())
	s.addTable(b.serverTable())
	return s
}

// jobIO is the job's I/O as its hosts counted it, or else as the servers did.
func jobIO(fs *merge.Filesystem) merge.IO {
	switch {
	case fs.Client != nil:
		return fs.Client.IO
	case fs.Server != nil && fs.Server.Job != nil:
		return *fs.Server.Job
	}
	return merge.IO{}
}

// onAxis reads series of the page's steps or longer ones, and adds them.
func (b *builder) onAxis(flows ...merge.Flow) heat.Source {
	flows = slices.DeleteFunc(flows, func(f merge.Flow) bool { return f.Series == nil })
	if len(flows) == 0 {
		return nil
	}
	return func(i int) (sum float64, marks series.Marks) {
		for _, f := range flows {
			step := f.Series.Index(b.axis.Time(i))
			rate, known := f.Series.Rate(step)
			sum, marks = sum+rate, marks|markUnknown(f.Series.Marks[step], known)
		}
		return sum, marks
	}
}

func (b *builder) serverCharts(fs *merge.Filesystem) (charts []*chart) {
	for _, d := range directions() {
		if fs.Server == nil || d.flow(fs.Server.IO).Series == nil {
			continue
		}
		c := &chart{ID: d.id, Title: d.title + " on " + name(fs.Name), Axis: b.axis, Unit: d.unit}
		c.addPeaks("this job", "first area", b.onAxis(d.flow(jobIO(fs))))
		c.addPeaks("everybody", "second", b.onAxis(d.flow(fs.Server.IO)))
		if part := d.share(fs); part.Known {
			if c.Summary = "the job's share is " + units.Percent(part.Value); part.Marks != 0 {
				c.Summary += " (marked: " + part.Marks.String() + ")"
			}
		}
		charts = append(charts, c)
	}
	return charts
}

// targetChart has the bytes of each OST: everybody's if they are known, else the job's.
func (b *builder) targetChart(fs *merge.Filesystem) []*chart {
	osts := slices.DeleteFunc(slices.Clone(fs.Targets), func(t *merge.LustreTarget) bool { return t.MDT })
	if len(osts) < 2 {
		return nil
	}
	c := &chart{ID: "target-load", Title: "OSTs of " + name(fs.Name), Summary: "read and written by the job's hosts", Axis: b.axis, Unit: byteRate}
	everybody := slices.ContainsFunc(osts, func(t *merge.LustreTarget) bool { return t.Server.Bytes().Known })
	m, members := heat.New(len(osts), b.axis.Len), make([]member, len(osts))
	for i, t := range osts {
		members[i] = member{name: t.Name, flagged: b.named[fs.Name+"/"+t.Name] != nil}
		at := b.onAxis(t.Client.Read, t.Client.Write)
		if everybody {
			at, c.Summary = b.onAxis(t.Server.Read, t.Server.Write), "read and written by everybody"
		}
		if at != nil {
			m.Add(i, at)
		}
	}
	if m.Peak() == 0 {
		return nil
	}
	c.Top = byteRate.ceiling(m.Peak())
	c.addHeat(m, "OST", members)
	return []*chart{c}
}

func (b *builder) filesystemTable() *table {
	var rows [][]cell
	for _, fs := range b.Lustre.Filesystems {
		for _, d := range directions() {
			var all series.Amount
			if fs.Server != nil {
				all = d.flow(fs.Server.IO).Total
			}
			job, part, peak := d.flow(jobIO(fs)), d.share(fs), unknown()
			if job.Stats != nil {
				peak = number(job.Stats.Peak, true, d.unit.rate)
			}
			rows = append(rows, []cell{words(fs.Name), words(d.title), amount(job.Total, d.unit.total), peak, amount(all, d.unit.total),
				percent(part.Value, part.Known).with(part.Marks).withBar(part.Value, 0)})
		}
	}
	return (&table{ID: "filesystems", Title: "File systems", Align: "llrrrr",
		Header: []string{"File system", "What", "This job", "Its peak", "Everybody", "The job's share"}}).setRows(rows[:min(len(rows), maxLustreRows)])
}

func (b *builder) targetTable() *table {
	type target struct {
		subject string
		*merge.LustreTarget
	}
	var all []target
	for _, fs := range b.Lustre.Filesystems {
		for _, t := range fs.Targets {
			all = append(all, target{fs.Name + "/" + t.Name, t})
		}
	}
	own := func(t target) uint64 { return t.Client.Read.Total.Value + t.Client.Write.Total.Value }
	slices.SortStableFunc(all, func(x, y target) int {
		return cmp.Or(cmp.Compare(b.concern(y.subject, y.MDT), b.concern(x.subject, x.MDT)), cmp.Compare(own(y), own(x)), cmp.Compare(y.Server.Bytes().Value, x.Server.Bytes().Value))
	})
	t := &table{ID: "targets", Title: "Targets", Align: "lrrrrrr",
		Header: []string{"Target", "Job read", "Job wrote", "Job's requests", "Mean reply", "Everybody's bytes", "Everybody's metadata"}}
	if len(all) > maxLustreRows {
		all, t.Note = all[:maxLustreRows], fmt.Sprintf("%d of %d: those that findings name, the MDTs and the job's busiest.", maxLustreRows, len(all))
	}
	var rows [][]cell
	for _, one := range all {
		wait, waitKnown := one.Client.MeanWait()
		row := []cell{words(one.subject).flag(b.named[one.subject] != nil), {}, {}, amount(one.Client.RPCs.Total, units.Count),
			number(wait, waitKnown, func(s float64) string { return units.Duration(time.Duration(s * float64(time.Second))) }), {}, {}}
		if one.MDT {
			row[6] = amount(one.Server.Metadata.Total, units.Count)
		} else {
			row[1], row[2], row[5] = amount(one.Client.Read.Total, units.Bytes), amount(one.Client.Write.Total, units.Bytes), amount(one.Server.Bytes(), units.Bytes)
		}
		rows = append(rows, row)
	}
	return t.setRows(rows)
}

func (b *builder) operationTable() *table {
	var rows [][]cell
	for _, fs := range b.Lustre.Filesystems {
		if fs.Client == nil {
			continue
		}
		for _, operation := range slices.Sorted(maps.Keys(fs.Client.Operations)) {
			if n := fs.Client.Operations[operation]; n.Value > 0 {
				part := float64(n.Value) / float64(max(n.Value, fs.Client.Metadata.Total.Value))
				rows = append(rows, []cell{words(fs.Name), words(operation), amount(n, units.Count), percent(part, true).withBar(part, 0)})
			}
		}
	}
	return (&table{ID: "operations", Title: "The job's metadata operations", Align: "llrr",
		Header: []string{"File system", "Operation", "Calls", "Share"}}).setRows(rows[:min(len(rows), maxLustreRows)])
}

func (b *builder) serverTable() *table {
	t := &table{ID: "servers", Title: "Servers", Align: "llrr", Header: []string{"Server", "Metric", "Least", "Greatest"}}
	var rows [][]cell
	for _, server := range b.Lustre.Servers {
		for _, metric := range slices.Sorted(maps.Keys(server.Gauges)) {
			g := server.Gauges[metric]
			rows = append(rows, []cell{words(server.Host), words(metric + " (" + g.Unit + ")"), number(g.Min, true, units.Count), number(g.Max, true, units.Count)})
		}
	}
	if len(rows) > maxLustreRows {
		rows, t.Note = rows[:maxLustreRows], fmt.Sprintf("The first %d of %d. The JSON report has all.", maxLustreRows, len(rows))
	}
	return t.setRows(rows)
}
