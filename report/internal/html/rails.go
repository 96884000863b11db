package html

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

// rail is the ports of one name on all hosts.
type rail struct {
	ports, up       int
	links           []string
	sent, received  series.Amount
	least, greatest hostAmount
	flagged         bool
}

type hostAmount struct {
	host string
	series.Amount
}

func (b *builder) gatherRails() map[record.Object]*rail {
	rails := map[record.Object]*rail{}
	for _, h := range b.Hosts {
		for _, port := range h.Ports() {
			r := cmp.Or(rails[port.Object], &rail{})
			rails[port.Object] = r
			if r.ports++; port.Capacity > 0 {
				r.up++
			}
			if link := linkName(port.Facts()); !slices.Contains(r.links, link) {
				r.links = append(r.links, link)
			}
			sent := hostAmount{h.Name, port.Metric(counter.XmitBytes).Total}
			r.sent.Merge(sent.Amount)
			r.received.Merge(port.Metric(counter.RcvBytes).Total)
			if sent.Known && (!r.least.Known || sent.Value < r.least.Value) {
				r.least = sent
			}
			if sent.Known && (!r.greatest.Known || sent.Value > r.greatest.Value) {
				r.greatest = sent
			}
			r.flagged = r.flagged || b.named[portName(h, port)] != nil
		}
	}
	return rails
}

// rails compares the rails of several hosts. A single host's are the rows of its heat maps.
func (b *builder) rails() *section {
	s := &section{ID: "rails", Title: "Rails", Lead: "A rail is the ports of one name on all hosts."}
	rails := b.gatherRails()
	if len(b.Hosts) < 2 || len(rails) == 0 {
		return s
	}
	ids := slices.SortedFunc(maps.Keys(rails), record.Object.Compare)
	all := float64(b.Sum.Metric(counter.XmitBytes).Total.Value)
	var rows [][]cell
	for _, id := range ids[:min(len(ids), maxPortRows)] {
		r := rails[id]
		part := float64(r.sent.Value) / max(all, 1)
		rows = append(rows, []cell{words(id.String()).flag(r.flagged), sentence(some(r.links, 3)), {Text: fmt.Sprintf("%d of %d", r.up, r.ports), Key: count(r.up).Key},
			amount(r.sent, units.Bytes), amount(r.received, units.Bytes), percent(part, r.sent.Known && all > 0).withBar(part, 0), r.least.cell(), r.greatest.cell()})
	}
	s.addTable((&table{ID: "rail-totals", Title: "Totals by rail", Align: "llrrrrrr",
		Header: []string{"Rail", "Links", "Up", "Sent", "Received", "Share of all sent", "Least sent", "Most sent"}}).setRows(rows))
	ids = slices.DeleteFunc(ids, func(id record.Object) bool { return b.charts.rails[id] == nil })
	if len(ids) > 1 {
		s.Charts = []*chart{b.railChart(ids, rails)}
	}
	return s
}

func (a hostAmount) cell() cell {
	return amount(a.Amount, func(v float64) string { return shortName(a.host, 24) + ", " + units.Bytes(v) })
}

func (b *builder) railChart(ids []record.Object, rails map[record.Object]*rail) *chart {
	m, members := heat.New(len(ids), b.axis.Columns()), make([]member, len(ids))
	for i, id := range ids {
		members[i] = member{name: id.String(), flagged: rails[id].flagged}
		m.Add(i, func(column int) (float64, series.Marks) {
			switch s := b.charts.rails[id][column]; {
			case s.Members == 0:
				return 0, series.Unknown
			case s.Marked || s.Members < rails[id].ports:
				return s.Mean(), series.Gap
			default:
				return s.Mean(), 0
			}
		})
	}
	c := &chart{ID: "rail-load", Title: "Sent by each rail's mean port", Axis: b.axis, Unit: byteRate, Top: byteRate.ceiling(m.Peak())}
	c.addHeat(m, "rail", members)
	return c
}

func linkName(p record.Port) string {
	switch rate := units.With(float64(p.DataBitsPerSecond), "b/s"); {
	case p.State != record.StateActive && p.State != "":
		return p.State
	case p.DataBitsPerSecond == 0:
		return "unknown rate"
	case p.Speed == "":
		return rate + " " + p.LinkLayer
	default:
		return fmt.Sprintf("%s %dX %s", rate, p.Lanes, p.Speed)
	}
}
