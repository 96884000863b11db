package html

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

// maxRemarks is the most different remarks on hosts that are listed.
const maxRemarks = 100

func (b *builder) quality() *section {
	s := &section{ID: "quality", Title: "Data quality"}
	complete := 0
	var texts []string
	hosts := map[string][]string{}
	remark := func(text, host string) {
		if hosts[text] == nil {
			texts = append(texts, text)
		}
		hosts[text] = append(hosts[text], host)
	}
	for _, h := range b.Hosts {
		if h.State == session.Complete {
			complete++
		} else {
			remark(fmt.Sprintf("The recording is %s, because %s.", h.State, h.Reason), h.Name)
		}
	}
	for _, h := range b.Hosts {
		for _, note := range h.Notes {
			remark(note.Text, h.Name)
		}
	}
	s.Remarks = []string{fmt.Sprintf("%d of %s recorded to the end. Series are in steps of %s.", complete, units.Plural(len(b.Hosts), "host"), duration(b.Grid.Step))}
	if columns := b.axis.Columns(); columns < b.Grid.Len {
		s.Remarks = append(s.Remarks, fmt.Sprintf("A column of a chart spans about %s and shows the peak in that time; a line labelled as a mean shows the mean.",
			duration(b.Grid.Step*series.Micros(b.Grid.Len)/series.Micros(columns))))
	}
	s.Remarks = append(s.Remarks, b.fabricRemarks()...)
	for _, note := range b.Notes {
		s.Remarks = append(s.Remarks, note.Text)
	}
	s.addTable(b.markTable())
	t := &table{ID: "remarks", Title: "Notes on hosts", Header: []string{"Note", "Hosts", "Which"}, Align: "lrl"}
	if len(texts) > maxRemarks {
		t.Note = fmt.Sprintf("%d more are in the JSON report.", len(texts)-maxRemarks)
	}
	var rows [][]cell
	for _, text := range texts[:min(len(texts), maxRemarks)] {
		which := slices.Compact(hosts[text])
		rows = append(rows, []cell{sentence(text), count(len(which)), sentence(some(which, maxSubjects))})
	}
	s.addTable(t.setRows(rows))
	return s
}

func (b *builder) markTable() *table {
	var rows [][]cell
	for _, kind := range []struct {
		mark    series.Marks
		meaning string
	}{
		{series.Reset, "The counter was cleared, so its total is a lower bound."},
		{series.Saturated, "The counter was full. What it missed is unknown, not zero."},
		{series.Unreadable, "Reading failed, for a time or throughout."},
		{series.Gap, "Samples are missing. Rates there are averages, and a part may be lost."},
		{series.Wrap, "The counter passed its end, which is taken to have happened once."},
		{series.Estimate, "Worked out from something else, or cut between two readings."},
		{series.Shared, "Other jobs ran on the host, and the number includes theirs."},
	} {
		if counters, places := b.marked(kind.mark); len(places) > 0 {
			rows = append(rows, []cell{words(kind.mark.String()), sentence(kind.meaning), sentence(some(counters, 5)), sentence(some(places, 4))})
		}
	}
	return (&table{ID: "marks", Title: "Quality marks", Note: "A marked number has an asterisk, and a marked part of a chart is brown.",
		Header: []string{"Mark", "Meaning", "Counters", "Where"}, Align: "llll"}).setRows(rows)
}

// marked names the counters and the places that have a mark.
func (b *builder) marked(mark series.Marks) (counters, places []string) {
	for _, h := range b.Hosts {
		for i := range h.Objects {
			found := false
			for _, m := range h.Objects[i].Metrics {
				if m.Total.Marks&mark == 0 {
					continue
				}
				if found = true; !slices.Contains(counters, m.Name) {
					counters = append(counters, m.Name)
				}
			}
			if found {
				places = append(places, portName(h, &h.Objects[i]))
			}
		}
	}
	return counters, places
}
