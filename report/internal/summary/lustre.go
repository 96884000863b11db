package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
	"github.com/ibprof/ibprof/report/internal/page"
)

// lustreSection shows the file system that the job used most, and a line for the others.
func lustreSection(r *merge.Result) page.Section {
	if r.Lustre == nil {
		return page.Section{}
	}
	s, all := page.Section{Heading: "Lustre"}, r.Lustre.Filesystems
	if len(all) == 0 {
		s.Add(page.Paragraph(lustreServers(r.Lustre, nil)))
		return s
	}
	fs := all[0]
	if s.Heading += ": " + page.Shorten(fs.Name, 30); fs.Server != nil && fs.Server.Name != fs.Name {
		s.Heading += " (" + page.Shorten(fs.Server.Name, 30) + ")"
	}
	remarks := []string{lustreShare(fs), lustreJobStats(fs), lustreTargets(fs), lustreSpace(fs), lustreServers(r.Lustre, fs.Server),
		lustreOwnWrites(fs), lustreMarks(fs), lustreOthers(all[1:])}
	s.Add(lustreRates(fs), page.Paragraph(strings.Join(slices.DeleteFunc(remarks, func(s string) bool { return s == "" }), " ")))
	return s
}

// jobIO is the job's side: its nodes', or without them, what SeaStream tells of it.
func jobIO(fs *merge.Filesystem) (io merge.IO) {
	if fs.Client != nil {
		return fs.Client.IO
	} else if fs.Server != nil && fs.Server.Job != nil {
		return *fs.Server.Job
	}
	return io
}

func lustreRates(fs *merge.Filesystem) page.Table {
	t, own, all := rateTable(), jobIO(fs), merge.IO{}
	if fs.Server != nil {
		all = fs.Server.IO
	}
	add := func(label, unit string, own, all merge.Flow) {
		row := func(label string, f merge.Flow) {
			addRate(&t, label, &merge.Signal{Metric: merge.Metric{Total: f.Total, Stats: f.Stats}, Sum: f.Series}, unit)
		}
		everybody := label + ", all"
		if own.Total.Known || fs.Client != nil {
			row(label, own)
			everybody = "by all jobs"
		}
		if all.Total.Known {
			row(everybody, all)
		}
	}
	add("read", "B", own.Read, all.Read)
	add("written", "B", own.Write, all.Write)
	add("metadata ops", "", own.Metadata, all.Metadata)
	return t
}

func lustreShare(fs *merge.Filesystem) string {
	var parts []string
	for i, part := range []merge.Part{fs.Share.Read, fs.Share.Write, fs.Share.Metadata} {
		if text := units.Percent(part.Value) + " of " + [...]string{"reads", "writes", "metadata"}[i]; part.Known && part.Marks != 0 {
			parts = append(parts, "about "+text)
		} else if part.Known {
			parts = append(parts, text)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "The job's share: " + strings.Join(parts, ", ") + "."
}

func lustreJobStats(fs *merge.Filesystem) string {
	t := fs.JobStats
	if t == nil {
		return ""
	}
	var parts []string
	if t.SawOST {
		parts = append(parts, units.Bytes(float64(t.ReadBytes))+" read", units.Bytes(float64(t.WriteBytes))+" written")
	}
	if t.SawMDT {
		parts = append(parts, units.Count(float64(t.MetadataOps))+" metadata ops")
	}
	if t.AtLeast {
		return "By job_stats, at least " + strings.Join(parts, ", ") + "."
	}
	return "By job_stats: " + strings.Join(parts, ", ") + "."
}

// lustreTargets names the busiest OST, by the job's bytes if it has any.
func lustreTargets(fs *merge.Filesystem) string {
	whose, load := "the job's", func(t *merge.LustreTarget) uint64 { return t.Client.Read.Total.Value + t.Client.Write.Total.Value }
	osts := slices.DeleteFunc(slices.Clone(fs.Targets), func(t *merge.LustreTarget) bool { return t.MDT })
	if !slices.ContainsFunc(osts, func(t *merge.LustreTarget) bool { return load(t) > 0 }) {
		osts = slices.DeleteFunc(osts, func(t *merge.LustreTarget) bool { return !t.Server.Bytes().Known })
		whose, load = "all", func(t *merge.LustreTarget) uint64 { return t.Server.Bytes().Value }
	}
	var sum uint64
	for _, t := range osts {
		sum += load(t)
	}
	var parts []string
	if sum > 0 && len(osts) > 1 {
		busiest := slices.MaxFunc(osts, func(a, b *merge.LustreTarget) int { return cmp.Compare(load(a), load(b)) })
		parts = append(parts, fmt.Sprintf("The busiest of %d OSTs, %s, had %s of %s bytes.",
			len(osts), busiest.Name, units.Percent(float64(load(busiest))/float64(sum)), whose))
	}
	if fs.Client != nil && fs.Client.Bytes().Value > 0 {
		if wait, known := fs.Client.OSTs.MeanWait(); known {
			parts = append(parts, "A request to an OST took "+units.Duration(time.Duration(wait*1e9))+".")
		}
	}
	return strings.Join(parts, " ")
}

func lustreSpace(fs *merge.Filesystem) string {
	if fs.Server == nil {
		return ""
	}
	var parts []string
	if free := cmp.Or(fs.Server.AvailableSpace, fs.Server.FreeSpace); free != nil {
		text := units.Bytes(free.Last)
		if total := fs.Server.TotalSpace; total != nil {
			text += " of " + units.Bytes(total.Last)
		}
		parts = append(parts, text)
	}
	if inodes := fs.Server.FreeInodes; inodes != nil {
		parts = append(parts, units.Count(inodes.Last)+" inodes")
	}
	if len(parts) == 0 {
		return ""
	}
	return "Free: " + strings.Join(parts, ", ") + "."
}

// lustreServers gives the worst of a file system's servers, or of all.
func lustreServers(l *merge.Lustre, of *merge.ServerIO) string {
	var parts []string
	percent := func(v float64) string { return units.Percent(v / 100) }
	for _, gauge := range []struct {
		metric, label string
		write         func(float64) string
	}{{"CPU_Usage", "CPU", percent}, {"Memory_Usage", "memory", percent}, {"Processor_load_1_min", "load", func(v float64) string { return fmt.Sprintf("%.1f", v) }}} {
		peak := -1.0
		for _, s := range l.Servers {
			if g, has := s.Gauges[gauge.metric]; has && (of == nil || s.Filesystem == "" || s.Filesystem == of.Name) {
				peak = max(peak, g.Max)
			}
		}
		if peak >= 0 {
			parts = append(parts, gauge.label+" "+gauge.write(peak))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Servers at their peak: " + strings.Join(parts, ", ") + "."
}

// lustreOwnWrites owns up to ibprof's writes where they are a noticeable part.
func lustreOwnWrites(fs *merge.Filesystem) string {
	if c := fs.Client; c != nil && c.OwnWrites.Value > 0 && c.OwnWrites.Value >= c.Write.Total.Value/100 {
		return "About " + units.Bytes(float64(c.OwnWrites.Value)) + " of the writes are ibprof's own."
	}
	return ""
}

// lustreMarks explains the asterisks that the notes on hosts do not.
func lustreMarks(fs *merge.Filesystem) string {
	marks := func(io merge.IO) series.Marks { return io.Bytes().Marks | io.Metadata.Total.Marks }
	var parts []string
	if marks(jobIO(fs))&series.Estimate != 0 {
		parts = append(parts, "* The job's figures are estimates.")
	}
	if fs.Server != nil && marks(fs.Server.IO)&series.Gap != 0 {
		parts = append(parts, "* A target's records do not cover all the time, so all jobs' totals are lower bounds.")
	} else if fs.Server != nil && marks(fs.Server.IO) != 0 {
		parts = append(parts, "* Some of the servers' records are missing, and their neighbours' rates stand in.")
	}
	return strings.Join(parts, " ")
}

func lustreOthers(others []*merge.Filesystem) string {
	var names []string
	for _, fs := range others {
		switch own := jobIO(fs).Bytes(); {
		case own.Value > 0:
			names = append(names, fmt.Sprintf("%s (%s)", fs.Name, amount(own, units.Bytes)))
		case fs.Server != nil || fs.JobStats != nil:
			names = append(names, fs.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "The JSON report also has " + some(names) + "."
}
