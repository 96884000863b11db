package findings

import (
	"fmt"

	"github.com/ibprof/ibprof/internal/units"
)

// smallMessages reports a high rate of tiny packets.
func (q *inquiry) smallMessages() {
	var ports []*port
	var small stretch
	var bytes float64
	for _, p := range q.ports {
		if p.role == computeRole && q.sustained(p.small, p.seen) {
			ports, bytes = append(ports, p), bytes+p.smallBytes
			small.include(p.small)
		}
	}
	if len(ports) == 0 {
		return
	}
	hosts, size, each := hostsOf(ports), bytes/small.sum, small.time/float64(len(ports))
	f := Finding{Code: SmallMessages, Severity: Warning, Area: Job, Actor: User, Subjects: hostNames(hosts),
		Message: fmt.Sprintf("%s moved %s packets a second each way, of only %s on average, for %s.",
			units.Plural(len(ports), "port"), units.Count(small.mean()), units.Bytes(size), lasting(each)),
		Advice:   "The number of messages limits such a job, not the bandwidth. Gather small messages into larger ones, or use collectives.",
		Evidence: []Figure{rateOf("packets", "packets on a port", small.mean()), bytesOf("packet", "mean packet", size), secondsOf("small", "for", each)}}
	weakenIfShared(&f, hosts)
	q.report(small.span, f)
}
