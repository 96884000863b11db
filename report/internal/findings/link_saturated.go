package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/units"
)

// linkSaturated remarks on a job that fills its own links, unless a finding
// already says why it does.
func (q *inquiry) linkSaturated() {
	var ports []*port
	for _, p := range q.ports {
		if p.cause == nil && q.sustained(p.full, p.seen) {
			ports = append(ports, p)
		}
	}
	if len(ports) == 0 {
		return
	}
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(b.full.time, a.full.time) })
	full := ports[0].full
	f := Finding{Code: LinkSaturated, Severity: Info, Area: Job, Actor: Nobody, Subjects: portNames(ports),
		Message: fmt.Sprintf("The job filled %s of its own, for up to %s of the time.", units.Plural(len(ports), "link"), units.Percent(full.time/ports[0].seen.time)),
		Advice:  "Nothing is broken: a good collective does this. Only less data, or more rails, would be faster.",
		Evidence: []Figure{countOf("links", "full links", float64(len(ports))), secondsOf("full", "full for", full.time),
			shareOf("use", "of the link in use", full.mean())}}
	weakenIfShared(&f, hostsOf(ports))
	q.report(full.span, f)
}
