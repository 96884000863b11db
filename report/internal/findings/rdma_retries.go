package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/units"
)

// Retransmissions is the key of the figure that accounts for packets sent again.
const Retransmissions = "retransmissions"

// signal is a family of transport counters with one meaning. An event shows at
// the receiver and at the sender; where several counters of a side count it, the
// greatest stands for them.
type signal struct {
	key, label       string
	receiver, sender []string
}

// tally is a signal's count on one port.
type tally struct {
	*port
	count    float64
	receiver bool
	span
}

// rdmaRetries reports lost packets, receivers without buffers and RoCE's
// congestion marks. Those have different causes, so each has its own finding.
func (q *inquiry) rdmaRetries() {
	lost := signal{Retransmissions, "retransmissions", []string{"out_of_sequence", "duplicate_request"},
		[]string{"packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "roce_adp_retrans", "retrans_pkts", "retrans_timeout_events", "to_retransmits"}}
	q.reportSignal(lost, q.notFromCables(lost, q.frequent(lost)), Finding{Area: Links, Actor: Administrator,
		Message: "Packets were lost and sent again, with no link error to explain it",
		Advice:  "Check the adapter, its firmware and the discards on its switch port; on RoCE, check priority flow control."})

	notReady := signal{"not_ready", "receiver not ready", []string{"out_of_buffer", "rx_out_of_buffer"}, []string{"rnr_nak_retry_err"}}
	q.reportSignal(notReady, q.frequent(notReady), Finding{Area: Job, Actor: User,
		Message: "Messages arrived before a receive buffer was posted, and had to wait",
		Advice:  "Post receives earlier, or enlarge the receive queues (UCX_RC_RX_QUEUE_LEN). Check whether that rank falls behind."})

	marks := signal{"congestion_marks", "congestion marks", []string{"np_ecn_marked_roce_packets", "np_cnp_sent", "cnpSent"}, []string{"rp_cnp_handled", "cnpHandled"}}
	marked := slices.DeleteFunc(q.frequent(marks), func(t tally) bool {
		// Senders that fill a receiver's link are slowed by design.
		return t.count < q.limits.Marks*t.packetsIn(q.whole(), t.span) || q.sustained(t.full, t.seen)
	})
	if len(marked) > 0 {
		if cause := q.bottleneck(marked[0].span); cause != nil {
			cause.fold("RoCE's congestion control slowed the senders.", countOf(marks.key, marks.label, marked[0].count))
			return
		}
	}
	q.reportSignal(marks, marked, Finding{Area: Fabric, Actor: Administrator,
		Message: "RoCE's congestion control slowed the senders, although the port's link was not full",
		Advice:  "Check that host's PCIe link and memory, and the switch queues on the way to it."})
}

// packetsIn estimates the packets that the port received in a part of the time.
func (p *port) packetsIn(whole, part span) float64 {
	return p.count("rcv_packets") * min(1, ratio(part.seconds(), whole.seconds()))
}

// frequent lists the ports on which a signal is above its floor. Receivers come
// first, since one of them is the cause of retries on many senders.
func (q *inquiry) frequent(s signal) []tally {
	var all []tally
	for _, p := range q.ports {
		best := tally{port: p}
		for i, name := range slices.Concat(s.receiver, s.sender) {
			m := p.Metric(name)
			t := tally{p, float64(m.Total.Value), i < len(s.receiver), span{m.From, m.To}}
			if t.count >= q.limits.Retries*max(t.seconds(), q.limits.Samples) && t.count > best.count && (t.receiver || !best.receiver) {
				best = t
			}
		}
		if best.count > 0 && q.enough(p.host.seen) {
			all = append(all, best)
		}
	}
	slices.SortStableFunc(all, func(a, b tally) int {
		if a.receiver == b.receiver {
			return cmp.Compare(b.count, a.count)
		} else if a.receiver {
			return -1
		}
		return 1
	})
	return all
}

// notFromCables leaves the losses that bad cables explain to those findings.
func (q *inquiry) notFromCables(s signal, losses []tally) []tally {
	var damaged float64
	for _, c := range q.cables {
		for _, r := range c.rises {
			// What is damaged on its way into one host is lost to no other.
			if q.byName[r.end] == nil {
				damaged += r.count
			}
		}
	}
	folded := map[*Finding]float64{}
	losses = slices.DeleteFunc(losses, func(t tally) bool {
		cause := q.earlier(t.span, LinkErrors, LinkFlap)
		own := t.cause != nil && (t.cause.Code == LinkErrors || t.cause.Code == LinkFlap)
		if own {
			cause = t.cause
		}
		// A sender cannot tell where its packets were lost.
		if cause == nil || t.receiver && !own && t.port.count(remoteErrors) == 0 && t.count > damaged {
			return false
		}
		folded[cause] = max(folded[cause], t.count)
		return true
	})
	for cause, most := range folded {
		cause.fold("Packets had to be sent again.", countOf(s.key, s.label+" on one port", most))
	}
	return losses
}

func (q *inquiry) reportSignal(s signal, tallies []tally, f Finding) {
	if len(tallies) == 0 {
		return
	}
	worst := tallies[0]
	var ports []*port
	for _, t := range tallies {
		if t.receiver == worst.receiver && t.count >= worst.count/10 {
			ports = append(ports, t.port)
		}
	}
	f.Code, f.Severity, f.Subjects = RDMARetries, Warning, portNames(ports)
	f.Message += fmt.Sprintf(": %s times at %s", units.Count(worst.count), worst.name)
	if len(ports) > 1 {
		f.Message += ", and less at " + units.Plural(len(ports)-1, "other port")
	}
	f.Message += "."
	f.Evidence = []Figure{countOf(s.key, s.label, worst.count), rateOf(s.key, "rate", worst.count/max(1, worst.seconds()))}
	if f.Actor == User {
		weakenIfShared(&f, hostsOf(ports[:1]))
	}
	q.report(worst.span, f)
}
