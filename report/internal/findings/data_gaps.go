package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/series"
)

// dataGaps says what was meant to be seen and was not, and what that leaves
// unknown. What was never asked for is in the verdict.
func (q *inquiry) dataGaps() {
	q.silentHosts()
	q.blindPorts()
	q.fabricGaps()
}

// absence is the time for which a host was not seen.
type absence struct {
	*host
	stretch
}

func (q *inquiry) absenceOf(h *host) absence {
	a := absence{h, h.missed}
	if h.Samples == 0 {
		a.add(q.whole(), 0)
	} else if h.State == session.Interrupted && h.End < q.End {
		a.add(span{max(h.End, q.Start), q.End}, 0)
	}
	return a
}

func (q *inquiry) silentHosts() {
	var all []absence
	for _, h := range q.hosts {
		a := q.absenceOf(h)
		if h.State == session.Missing || h.State == session.Interrupted || a.time > q.limits.Gap*q.whole().seconds() {
			all = append(all, a)
		}
	}
	if len(all) == 0 {
		return
	}
	slices.SortStableFunc(all, func(a, b absence) int { return cmp.Compare(b.time, a.time) })
	f := Finding{Code: DataGaps, Severity: Warning, Area: Job, Actor: Administrator,
		Advice:   "See the notes on the data, and ibprof's log on that node. A node that stalls or dies stops its recorder too.",
		Evidence: []Figure{countOf("hosts", "hosts", float64(len(all))), secondsOf("unseen", "unseen for up to", all[0].time)}}
	for _, a := range all {
		f.Subjects = append(f.Subjects, a.Name)
	}
	switch worst := all[0]; {
	case worst.Samples == 0:
		f.Message = "Nothing was recorded on " + worst.Name + "."
	case worst.State == session.Interrupted:
		f.Message = "The recording of " + worst.Name + " was interrupted."
	default:
		f.Message = fmt.Sprintf("%s took no samples for %s.", worst.Name, lasting(worst.time))
	}
	if len(all) > 1 {
		f.Message += " Data is also missing from " + some(f.Subjects[1:]) + "."
	}
	f.Message += " Rates and stalls there are unknown for that time, so a cause may have been missed."
	q.report(all[0].span, f)
}

// blindPorts reports ports whose traffic could not be counted.
func (q *inquiry) blindPorts() {
	var ports []*port
	for _, p := range q.ports {
		if p.hadLink() && p.Traffic().Marks&(series.Saturated|series.Unreadable) != 0 && p.seen.time < (1-q.limits.Gap)*p.host.seen.time {
			ports = append(ports, p)
		}
	}
	if len(ports) > 0 {
		q.report(span{}, Finding{Code: DataGaps, Severity: Warning, Area: Job, Actor: Administrator, Subjects: portNames(ports),
			Message:  fmt.Sprintf("The traffic counters of %s were full or unreadable: totals are too low, and the load there is unknown.", some(portNames(ports))),
			Advice:   "\"ibprof doctor\" on that node says why.",
			Evidence: []Figure{countOf("ports", "ports", float64(len(ports)))}})
	}
}

// watchesErrors reports whether a rise in errors would have shown on a port. One
// full counter is enough to hide it, and a bad cable is what fills one.
func (p *port) watchesErrors() bool {
	watched := false
	for _, m := range p.Metrics {
		if counter.Named(m.Name).Class != counter.LinkError {
			continue
		}
		if m.Total.Marks&series.Saturated != 0 {
			return false
		}
		watched = watched || m.Total.Known
	}
	return watched
}
