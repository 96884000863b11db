package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

// hostLoad is a host's messages in one direction, in bytes.
type hostLoad struct {
	*host
	bytes float64
}

// imbalance reports hosts whose messages are far from the median host's. File
// I/O is left out: one rank that does it for all is a design, not a fault.
func (q *inquiry) imbalance() {
	const leastHosts = 4
	sent, received := q.messages(counter.XmitBytes, counter.WriteBytes), q.messages(counter.RcvBytes, counter.ReadBytes)
	if len(sent) < leastHosts || len(sent) != len(received) {
		return
	}
	// What left the job, or came from outside it, is I/O that was not recorded.
	outflow := sumOf(sent) - sumOf(received)
	if !q.heavyHosts("sent", sent, max(0, outflow)) && !q.heavyHosts("received", received, max(0, -outflow)) {
		q.quietHosts(sent, received)
	}
}

func sumOf(loads []hostLoad) (sum float64) {
	for _, l := range loads {
		sum += l.bytes
	}
	return sum
}

// messages gives the loads of the hosts that were seen throughout, greatest first.
func (q *inquiry) messages(portMetric, fileMetric string) []hostLoad {
	var loads []hostLoad
	overTCP := q.earlier(q.whole(), TCPFallback) != nil
	for _, h := range q.hosts {
		var rails, storage, files series.Amount
		for _, p := range h.ports {
			if p.role == computeRole {
				rails.Merge(p.Metric(portMetric).Total)
			} else {
				storage.Merge(p.Metric(portMetric).Total)
			}
		}
		for _, net := range h.Of(record.KindNet) {
			if overTCP {
				rails.Merge(net.Metric(portMetric).Total)
			}
		}
		for _, mount := range h.Of(record.KindMount) {
			files.Merge(mount.Metric(fileMetric).Total)
		}
		whole := h.State == session.Complete && rails.Known && rails.Marks&(series.Saturated|series.Unreadable) == 0
		if whole && q.enough(h.seen) && (h.End-h.Start).Seconds() >= (1-q.limits.Gap)*q.whole().seconds() {
			onRails := max(0, float64(files.Value)-float64(storage.Value))
			loads = append(loads, hostLoad{h, max(0, float64(rails.Value)-onRails)})
		}
	}
	slices.SortStableFunc(loads, func(a, b hostLoad) int { return cmp.Compare(b.bytes, a.bytes) })
	return loads
}

// median takes the greater of two middle hosts: in a pipeline of four, they
// have twice the traffic of the ends.
func median(loads []hostLoad) float64 { return loads[(len(loads)-1)/2].bytes }

func (q *inquiry) heavyHosts(verb string, loads []hostLoad, outside float64) bool {
	usual, floor := median(loads), q.limits.TrafficFloor*q.whole().seconds()
	var heavy []*host
	for _, l := range loads {
		if l.bytes-outside > q.limits.Imbalance*usual && l.bytes-outside >= floor {
			heavy = append(heavy, l.host)
		}
	}
	if len(heavy) == 0 {
		return false
	}
	f := q.reportImbalance(heavy, loads[0], usual, verb,
		"The other ranks probably wait for it. Spread that rank's work, or use a collective in place of sending from one rank.")
	for _, h := range heavy {
		if f.Severity != Info {
			explain(f, h.ports)
		}
	}
	return true
}

func (q *inquiry) quietHosts(sent, received []hostLoad) {
	usual, far := median(sent), q.limits.Imbalance*q.limits.Imbalance
	if usual < q.limits.TrafficFloor*q.whole().seconds() {
		return
	}
	hears := map[*host]bool{}
	for _, l := range received {
		hears[l.host] = l.bytes*far >= median(received)
	}
	var quiet []*host
	var quietest hostLoad
	for _, l := range slices.Backward(sent) {
		if l.bytes*far < usual && !hears[l.host] && !slices.ContainsFunc(l.ports, func(p *port) bool { return p.cause != nil }) {
			if quiet = append(quiet, l.host); len(quiet) == 1 {
				quietest = l
			}
		}
	}
	if len(quiet) > 0 {
		q.reportImbalance(quiet, quietest, usual, "sent", "Check that ranks were started there, and that they have their share of the work.")
	}
}

func (q *inquiry) reportImbalance(hosts []*host, farthest hostLoad, usual float64, verb, advice string) *Finding {
	f := Finding{Code: Imbalance, Severity: Warning, Area: Job, Actor: User, Subjects: hostNames(hosts), Advice: advice,
		Message: fmt.Sprintf("%s %s %s of messages, and the median host %s.", farthest.Name, verb, units.Bytes(farthest.bytes), units.Bytes(usual)),
		Evidence: []Figure{bytesOf("host", farthest.Name+" "+verb, farthest.bytes), bytesOf("median", "median host", usual),
			countOf("hosts", "hosts far from the rest", float64(len(hosts)))}}
	if len(hosts) > 1 {
		f.Message += " " + some(hostNames(hosts[1:])) + " stood out too."
	}
	weakenIfShared(&f, hosts)
	return q.report(span{}, f)
}
