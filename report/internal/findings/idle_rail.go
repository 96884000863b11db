package findings

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/units"
)

// railUse is how one host used its like compute rails.
type railUse struct {
	*host
	busiest    *port
	used, idle []*port
}

// idleRail reports rails that were up and unused while their like carried the
// load. It warns if that cost something, because the used ones were full of
// bytes or of packets, or if it cannot be meant, because most hosts used more.
func (q *inquiry) idleRail() {
	// IPoIB has one rail by nature.
	if q.earlier(q.whole(), TCPFallback) != nil || len(q.hosts) < 2 {
		return
	}
	var uses []railUse
	var counts []int
	usedBy := map[record.Object]int{}
	for _, h := range q.hosts {
		if use, known := q.railUseOf(h); known {
			uses, counts = append(uses, use), append(counts, len(use.used))
			for _, p := range use.used {
				usedBy[p.Object.Object]++
			}
		}
	}
	slices.Sort(counts)
	var idle, used []*port
	severity := Info
	for _, use := range uses {
		most, least := q.railsFor(len(use.used) + len(use.idle))
		harmed := q.isFull(use.busiest) || q.sustained(use.busiest.small, use.busiest.seen) || len(use.used) < counts[len(counts)/2]
		if len(use.used) >= most || !harmed && len(use.used) >= least {
			continue
		}
		if idle, used = append(idle, use.idle...), append(used, use.used...); harmed {
			severity = Warning
		}
	}
	if len(idle) > 0 {
		slices.SortStableFunc(idle, func(a, b *port) int { return usedBy[b.Object.Object] - usedBy[a.Object.Object] })
		q.reportIdle(idle, used, severity)
	}
}

// railsFor gives the most and the least of a host's rails that its share of the
// job's GPUs calls for. A GPU uses the rail nearest to it, which two may share.
func (q *inquiry) railsFor(rails int) (most, least int) {
	if q.Job.GPUs == nil || *q.Job.GPUs == 0 {
		return rails, rails
	}
	gpus := max(1, *q.Job.GPUs/len(q.hosts))
	return min(rails, gpus), min(rails, (gpus+1)/2)
}

func (q *inquiry) railUseOf(h *host) (use railUse, known bool) {
	use.host = h
	rails := slices.DeleteFunc(h.rails(), func(p *port) bool { return !q.enough(p.seen) })
	for _, p := range rails {
		if use.busiest == nil || p.seen.sum > use.busiest.seen.sum {
			use.busiest = p
		}
	}
	if use.busiest == nil || use.busiest.seen.mean() < q.limits.TrafficFloor {
		return use, false
	}
	for _, p := range rails {
		like := p.line() >= use.busiest.line() && p.Facts().LinkLayer == use.busiest.Facts().LinkLayer
		if p.seen.sum > q.limits.Idle*use.busiest.seen.sum {
			use.used = append(use.used, p)
		} else if like && p.cause == nil && float64(p.Traffic().Value) <= q.limits.Idle*float64(use.busiest.Traffic().Value) {
			use.idle = append(use.idle, p)
		}
	}
	return use, true
}

func (q *inquiry) reportIdle(idle, used []*port, severity Severity) {
	var full stretch
	var carried float64
	for _, p := range used {
		if carried += p.seen.mean(); p.full.time > full.time {
			full = p.full
		}
	}
	hosts := hostsOf(idle)
	f := Finding{Code: IdleRail, Severity: severity, Area: Job, Actor: User, Subjects: portNames(idle),
		Message: fmt.Sprintf("%s stayed idle, though up, while %s on %s carried the load.", some(portNames(idle)),
			units.Plural(len(used), "like port"), units.Plural(len(hosts), "host")),
		Advice: "Let the job use all rails: see UCX_NET_DEVICES, UCX_MAX_RNDV_RAILS, NCCL_IB_HCA and the binding of ranks. If the port serves storage, say so with --storage-ports.",
		Evidence: []Figure{countOf("idle_ports", "idle ports", float64(len(idle))), countOf("used_ports", "used ports", float64(len(used))),
			byteRateOf("used", "on a used port", carried/float64(len(used)))}}
	if full.time > 0 {
		f.fold("Those were full for up to "+lasting(full.time)+".", secondsOf("full", "full for", full.time))
	}
	weakenIfShared(&f, hosts)
	if found := q.report(span{}, f); found.Severity != Info {
		explain(found, used)
	}
}

// explain makes a finding the cause of trouble at the ports that have none yet.
func explain(f *Finding, ports []*port) {
	for _, p := range ports {
		if p.cause == nil {
			p.cause = f
		}
	}
}
