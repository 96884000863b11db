package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// The most rows of a table. They bound the page's size.
const (
	maxHostRows = 4096
	maxPortRows = 400
)

// entry is a host, or a port of one.
type entry struct {
	host *merge.Host
	*merge.Object
	// concern is 2 for the subject of a finding, 1 for another oddity, else 0.
	concern int
}

// choose puts the entries of concern first. Of too many it keeps those, and the
// busiest and the quietest of the rest, and says so.
func choose(all []entry, most int, noun string) (kept []entry, note string) {
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(b.concern, a.concern) })
	if len(all) <= most {
		return all, ""
	}
	first := 0
	for first < most/2 && all[first].concern > 0 {
		first++
	}
	rest, each := all[first:], (most-first)/2
	slices.SortStableFunc(rest, func(a, b entry) int { return cmp.Compare(b.Traffic().Value, a.Traffic().Value) })
	kept = slices.Concat(all[:first], rest[:each], rest[len(rest)-each:])
	return kept, fmt.Sprintf("%d of %d %s: those of concern, the busiest and the quietest. The JSON report has all.", len(kept), len(all), noun)
}

func (b *builder) concern(subject string, odd bool) int {
	switch {
	case b.named[subject] != nil:
		return 2
	case odd:
		return 1
	}
	return 0
}

func (b *builder) hosts() *section {
	s := &section{ID: "tables", Title: "Tables"}
	var hosts, ports []entry
	for _, h := range b.Hosts {
		hosts = append(hosts, entry{h, &h.Sum, b.concern(h.Name, h.State != session.Complete)})
		for _, port := range h.Ports() {
			ports = append(ports, entry{h, port, b.concern(portName(h, port), len(port.History) > 1 || slices.ContainsFunc(port.Metrics, isError))})
		}
	}
	s.addTable(b.errorTable(ports))
	trafficHeader := []string{"Sent", "Received", "Peak sent", "Of link", "Wait ticks"}
	s.addTable(entryTable(&table{ID: "hosts", Title: "Hosts", Align: "llrrrrrrr",
		Header: slices.Concat([]string{"Host", "Recording"}, trafficHeader, []string{"CPU busy", "Memory"})}, hosts, maxHostRows, "hosts", hostRow))
	s.addTable(entryTable(&table{ID: "ports", Title: "Ports", Align: "llrrrrrr",
		Header: slices.Concat([]string{"Port", "Link"}, trafficHeader, []string{"Mean packet"})}, ports, maxPortRows, "ports", portRow))
	if b.Fabric != nil {
		s.addTable(b.linkTable())
		s.addTable(b.leafTable())
	}
	return s
}

func entryTable(t *table, all []entry, most int, noun string, row func(entry) []cell) *table {
	all, t.Note = choose(all, most, noun)
	t.Len, t.Rows = len(all), func(yield func([]cell) bool) {
		for _, e := range all {
			if !yield(row(e)) {
				return
			}
		}
	}
	return t
}

func (e entry) trafficCells() []cell {
	sent := e.Metric(counter.XmitBytes)
	peak, part := unknown(), unknown()
	if sent.Stats != nil {
		peak, part = number(sent.Stats.Peak, true, units.ByteRate), percent(e.Share(sent.Stats.Peak))
	}
	return []cell{amount(sent.Total, units.Bytes), amount(e.Metric(counter.RcvBytes).Total, units.Bytes), peak, part,
		amount(e.Metric(counter.XmitWait).Total, units.Count)}
}

func hostRow(e entry) []cell {
	load := merge.LoadOf(e.host)
	return slices.Concat([]cell{words(e.host.Name).flag(e.concern == 2), words(string(e.host.State))}, e.trafficCells(),
		[]cell{percent(load.Share(load.Busy)).with(load.Busy.Marks), amount(load.Memory, units.Bytes)})
}

func portRow(e entry) []cell {
	size, known := e.PacketSize(counter.XmitBytes, counter.XmitPackets)
	return slices.Concat([]cell{words(portName(e.host, e.Object)).flag(e.concern == 2), words(linkName(e.Facts()))}, e.trafficCells(),
		[]cell{number(size, known, units.Bytes)})
}

func isError(m merge.Metric) bool {
	return m.Total.Value > 0 && counter.Named(m.Name).Class >= counter.LinkError
}

// errorTable lists the error counters that rose, those of links first.
func (b *builder) errorTable(ports []entry) *table {
	type rise struct {
		entry
		metric *merge.Metric
	}
	var rises []rise
	for _, e := range ports {
		for i, m := range e.Metrics {
			if isError(m) {
				rises = append(rises, rise{e, &e.Metrics[i]})
			}
		}
	}
	slices.SortStableFunc(rises, func(a, b rise) int {
		return cmp.Or(cmp.Compare(b.concern, a.concern), cmp.Compare(counter.Named(a.metric.Name).Class, counter.Named(b.metric.Name).Class),
			cmp.Compare(b.metric.Total.Value, a.metric.Total.Value))
	})
	t := &table{ID: "errors", Title: "Errors and retries", Header: []string{"Port", "Counter", "Rose by", "Within"}, Align: "llrr"}
	if len(rises) > maxPortRows {
		t.Note = fmt.Sprintf("The gravest %d of %d. The JSON report has all.", maxPortRows, len(rises))
	}
	var rows [][]cell
	for _, r := range rises[:min(len(rises), maxPortRows)] {
		rows = append(rows, []cell{words(portName(r.host, r.Object)).flag(r.concern == 2), words(r.metric.Name),
			amount(r.metric.Total, units.Count), b.axis.when(r.metric.From, r.metric.To)})
	}
	return t.setRows(rows)
}
