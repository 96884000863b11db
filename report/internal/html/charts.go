package html

import (
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// maxRails bounds the rails that are drawn over time.
const maxRails = 32

// quantity is something that every host has over time.
type quantity struct {
	id, title string
	kind      record.Kind
	metric    string
	unit      unit
}

func quantities() []quantity {
	return []quantity{
		{"sent", "Sent", record.KindPort, counter.XmitBytes, byteRate},
		{"received", "Received", record.KindPort, counter.RcvBytes, byteRate},
		{"wait", "Wait ticks: data to send, and no room for it", record.KindPort, counter.XmitWait, countRate},
		{"packets", "Packets sent", record.KindPort, counter.XmitPackets, countRate},
		{"packets-in", "Packets received", record.KindPort, counter.RcvPackets, countRate},
		{"read", "Read by the job's hosts", record.KindMount, counter.ReadBytes, byteRate},
		{"written", "Written by the job's hosts", record.KindMount, counter.WriteBytes, byteRate},
		{"metadata", "Metadata operations of the job's hosts", record.KindMount, counter.MetadataOps, countRate},
		{"cpu", "CPU busy", record.KindNode, counter.CPUBusy, share},
		{"net", "Sent over Ethernet", record.KindNet, counter.XmitBytes, byteRate},
		{"net-in", "Received over Ethernet", record.KindNet, counter.RcvBytes, byteRate},
		{"ipoib", "Sent over IPoIB", record.KindIPoIB, counter.XmitBytes, byteRate},
	}
}

// Charts gathers, host by host, the little that the page draws of each: at most
// 90 kB a quantity, whatever the size of the job. The zero value is ready.
type Charts struct {
	maps  map[string]*heat.Map
	rails map[record.Object][]heat.Spread
}

// Visit implements merge.Visitor.
func (c *Charts) Visit(r *merge.Result, host int, s merge.Series) {
	if c.maps == nil {
		c.maps, c.rails = map[string]*heat.Map{}, map[record.Object][]heat.Spread{}
	}
	ports := r.Hosts[host].Ports()
	for _, q := range quantities() {
		switch {
		case byPort(r, q):
			for i, port := range ports {
				c.add(r, q, i, len(ports), rates(s.Of(port.Object, q.metric)))
			}
		case q.unit == share:
			c.add(r, q, host, len(r.Hosts), busy(s))
		default:
			c.add(r, q, host, len(r.Hosts), rates(s.Sum(q.kind, q.metric)))
		}
	}
	for _, port := range ports {
		c.addRail(r, host, port.Object, rates(s.Of(port.Object, counter.XmitBytes)))
	}
}

// byPort reports whether a quantity's rows are ports, as on a single host.
func byPort(r *merge.Result, q quantity) bool {
	return len(r.Hosts) == 1 && q.kind == record.KindPort
}

func (c *Charts) add(r *merge.Result, q quantity, member, members int, at heat.Source) {
	if at == nil {
		return
	}
	if c.maps[q.id] == nil {
		c.maps[q.id] = heat.New(members, r.Grid.Len)
	}
	c.maps[q.id].Add(member, at)
}

func (c *Charts) addRail(r *merge.Result, host int, rail record.Object, at heat.Source) {
	if at == nil {
		return
	}
	if c.rails[rail] == nil && len(c.rails) < maxRails {
		c.rails[rail] = make([]heat.Spread, heat.Columns(r.Grid.Len))
	}
	spreads := c.rails[rail]
	for column := range spreads {
		reading := heat.Read(at, r.Grid.Len, column)
		reading.Mean = reading.Greatest
		spreads[column].Add(host, reading)
	}
}

// rates is nil for nil bins.
func rates(b *series.Bins) heat.Source {
	if b == nil {
		return nil
	}
	return func(i int) (float64, series.Marks) {
		if rate, known := b.Rate(i); known {
			return rate, b.Marks[i]
		}
		return 0, series.Unknown
	}
}

// busy is the busy part of a host's CPU time.
func busy(s merge.Series) heat.Source {
	used, wait, idle := s.Sum(record.KindNode, counter.CPUBusy), s.Sum(record.KindNode, counter.CPUIOWait), s.Sum(record.KindNode, counter.CPUIdle)
	if used == nil || idle == nil {
		return nil
	}
	return func(i int) (float64, series.Marks) {
		all := used.Values[i] + idle.Values[i]
		if wait != nil {
			all += wait.Values[i]
		}
		if all == 0 {
			return 0, series.Unknown
		}
		return float64(used.Values[i]) / float64(all), used.Marks[i] | idle.Marks[i]
	}
}
