package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/report/internal/merge"
	"github.com/ibprof/ibprof/report/internal/page"
)

// grouped gathers names under texts, in the order in which the texts first come.
type grouped struct {
	texts []string
	names map[string][]string
}

func (g *grouped) add(text, name string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	names := g.names[text]
	if names == nil {
		g.texts = append(g.texts, text)
	}
	if len(names) == 0 || names[len(names)-1] != name {
		g.names[text] = append(names, name)
	}
}

// quality says what was not seen, and why numbers have an asterisk.
func quality(r *merge.Result) page.Section {
	s := page.Section{Heading: "Notes on the data"}
	var states, notes grouped
	for _, h := range r.Hosts {
		if h.State != session.Complete {
			states.add(fmt.Sprintf("%s, because %s.", h.State, h.Reason), h.Name)
		}
		for _, note := range h.Notes {
			notes.add(note.Text, h.Name)
		}
	}
	addGrouped(&s, states, func(text string, hosts []string) string { return some(hosts) + ": " + text })
	marks := markItems(r)
	s.Add(marks...)
	for _, note := range r.Notes {
		s.Add(page.Item(note.Text))
	}
	addGrouped(&s, notes, func(text string, hosts []string) string {
		if len(hosts) == len(r.Hosts) {
			return text
		}
		return some(hosts) + ": " + text
	})
	if len(marks) > 0 || slices.ContainsFunc(r.Signals, func(s *merge.Signal) bool { return s.Total.Marks != 0 }) {
		s.Heading += " (* marks a number that they affect)"
	}
	return s
}

func addGrouped(s *page.Section, g grouped, write func(text string, names []string) string) {
	const most = 5
	for _, text := range g.texts[:min(len(g.texts), most)] {
		s.Add(page.Item(write(text, g.names[text])))
	}
	if len(g.texts) > most {
		s.Add(page.Item(fmt.Sprintf("%d more of the kind are in the JSON report.", len(g.texts)-most)))
	}
}

// markItems explains each kind of mark once, with the counters and places that have it.
func markItems(r *merge.Result) (items []page.Block) {
	for _, kind := range []struct {
		mark series.Marks
		text string
	}{
		{series.Reset, "%s was reset on %s: the total is a lower bound."},
		{series.Saturated, "%s was saturated on %s: the rest is unknown, not zero."},
		{series.Unreadable, "%s was unreadable on %s, for a time or throughout."},
		{series.Gap, "%s has a gap on %s: rates there are averages, and a part may be missing."},
		{series.Wrap, "%s wrapped on %s, which is taken to have happened once."},
		{series.Estimate, "%s is an estimate on %s."},
	} {
		if counters, places := marked(r, kind.mark); len(places) > 0 {
			if len(counters) > 1 {
				kind.text = strings.NewReplacer("%s was", "%s were", "%s has a gap", "%s have gaps", "%s is an estimate", "%s are estimates").Replace(kind.text)
			}
			items = append(items, page.Item(fmt.Sprintf(kind.text, some(counters), some(places))))
		}
	}
	var shared []string
	for _, h := range r.Hosts {
		if slices.ContainsFunc(h.Objects, func(o merge.Object) bool { return len(markedMetrics(&o, series.Shared)) > 0 }) {
			shared = append(shared, h.Name)
		}
	}
	if len(shared) > 0 {
		items = append(items, page.Item("Other jobs shared "+some(shared)+": the numbers include theirs."))
	}
	return items
}

func marked(r *merge.Result, mark series.Marks) (counters, places []string) {
	for _, h := range r.Hosts {
		for _, o := range h.Of(record.KindPort, record.KindMount, record.KindNet, record.KindIPoIB) {
			names := markedMetrics(o, mark)
			if len(names) > 0 {
				places = append(places, subject(h, o))
			}
			for _, name := range names {
				if !slices.Contains(counters, name) {
					counters = append(counters, name)
				}
			}
		}
	}
	return counters, places
}

// markedMetrics names an object's metrics with a mark, those on the page first.
func markedMetrics(o *merge.Object, mark series.Marks) []string {
	var shown, others []string
	for _, m := range o.Metrics {
		if m.Total.Marks&mark != 0 && m.Stats != nil {
			shown = append(shown, m.Name)
		} else if m.Total.Marks&mark != 0 {
			others = append(others, m.Name)
		}
	}
	return append(shown, others...)
}
