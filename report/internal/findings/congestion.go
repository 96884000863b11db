package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

// congestion reports what held the job's traffic back: the root where the
// switches show one, and otherwise the job's ports that stalled.
func (q *inquiry) congestion() {
	if !slices.ContainsFunc(q.hosts, func(h *host) bool { return q.enough(h.rdma) && q.isBusy(h) }) {
		return
	}
	var roots []*root
	if q.swept() {
		roots = q.findRoots()
	}
	if len(roots) == 0 {
		q.stalledPorts()
		return
	}
	var receivers, inner []*root
	for _, r := range roots {
		switch cause := q.causeAt(r); {
		case cause != nil:
			cause.foldStall(r.held)
		case r.To.Kind == fabric.Switch:
			inner = append(inner, r)
		case 2*r.blocked > len(r.steps) && !q.isFull(q.portAt(r.To)):
			receivers = append(receivers, r)
		}
		// What remains is a host's own link, filled by what the job sends to it.
	}
	q.slowReceivers(receivers)
	q.ownRoots(q.noisyNeighbours(inner))
}

// isBusy reports whether a host's traffic ever rose above the floor.
func (q *inquiry) isBusy(h *host) bool {
	return slices.ContainsFunc([]string{counter.XmitBytes, counter.RcvBytes}, func(name string) bool {
		stats := h.Sum.Metric(name).Stats
		return stats != nil && stats.Peak >= q.limits.TrafficFloor
	})
}

func (q *inquiry) isFull(p *port) bool { return p != nil && q.sustained(p.full, p.seen) }

// causeAt finds the finding that already says why a link was a root.
func (q *inquiry) causeAt(r *root) *Finding {
	if c := q.cableAt[r.From.String()]; c != nil && c.cause != nil {
		return c.cause
	}
	if p := q.portAt(r.To); p != nil && p.cause != nil && (r.blocked == 0 || q.isFull(p)) {
		return p.cause
	}
	return nil
}

func (f *Finding) foldStall(stalls stretch) {
	if stalls.peak > 0 {
		f.fold("Other ports stalled behind it.", shareOf("stall", "stalled (estimate)", stalls.peak))
	}
}

// ends gives the roots' subjects: both ends of each link, the sender first.
func ends(roots []*root) []string {
	var names []string
	listed := map[string]bool{}
	for _, r := range roots {
		for _, name := range []string{r.From.String(), r.To.String()} {
			if !listed[name] {
				names, listed[name] = append(names, name), true
			}
		}
	}
	return names
}

func (r *root) title() string { return fmt.Sprintf("the link from %s to %s", r.From, r.To) }

// figures are the evidence that a link was a root.
func (r *root) figures() []Figure {
	use, _ := r.load.Utilisation()
	figures := []Figure{secondsOf("root", "for", r.held.time), shareOf("use", "of the link in use", use)}
	if r.held.peak > 0 {
		figures = append(figures, shareOf("stall", "stalled (estimate)", r.held.peak))
	}
	return figures
}

// fullness says how full a root was, and what of that is inferred.
func (q *inquiry) fullness(r *root) string {
	use, _ := r.load.Utilisation()
	if use >= q.limits.Full {
		return "it was full for " + lasting(r.held.time)
	}
	return fmt.Sprintf("it was %s used for %s, and so probably full in bursts", units.Percent(use), lasting(r.held.time))
}

// effect says what a full root did to the job, as far as that was seen.
func (r *root) effect() string {
	if r.held.peak == 0 {
		return " The senders' wait counters cannot show what that cost."
	}
	return " Ports behind it stalled for up to about " + units.Percent(r.held.peak) + " of the time."
}

// slowReceivers reports adapters that took in less than their links could bring.
func (q *inquiry) slowReceivers(roots []*root) {
	if len(roots) == 0 {
		return
	}
	r := roots[0]
	use, _ := r.load.Utilisation()
	f := Finding{Code: Congestion, Severity: Warning, Area: Fabric, Actor: Administrator, Subjects: ends(roots), Evidence: r.figures(),
		Message: fmt.Sprintf("Traffic backed up from %s, which took in data too slowly: %s waited while only %s of it was in use.", r.To, r.title(), units.Percent(use)),
		Advice:  "Check that adapter's PCIe width and speed (lspci -vv), and whether its host was short of memory bandwidth."}
	if r.To.Host == "" {
		f.Message += " That node is not the job's."
	}
	if len(roots) > 1 {
		f.Message += " So did " + units.Plural(len(roots)-1, "more adapter") + "."
	}
	q.report(r.held.span, f)
}

// ownRoots reports links between switches that the job's own traffic filled. That
// is congestion if links beside them had room, and else the fabric's limit.
func (q *inquiry) ownRoots(roots []*root) {
	roots = slices.DeleteFunc(roots, func(r *root) bool {
		cause := q.earlier(r.held.span, NoisyNeighbour, Imbalance, IdleRail)
		if cause != nil {
			cause.foldStall(r.held)
		}
		return cause != nil
	})
	// A job that fills its hosts' links can go no faster anyway.
	if len(roots) == 0 || q.mostlyFull() {
		return
	}
	const roomy = 0.6
	uneven := slices.DeleteFunc(slices.Clone(roots), func(r *root) bool {
		use, _ := r.load.Utilisation()
		return q.parallelUse(r) > roomy*use
	})
	if len(uneven) == 0 {
		r := roots[0]
		q.report(r.held.span, Finding{Code: LinkSaturated, Severity: Info, Area: Fabric, Actor: User, Subjects: ends(roots), Evidence: r.figures(),
			Message: fmt.Sprintf("The job loaded %s like those beside it: %s.", r.title(), q.fullness(r)) + r.effect(),
			Advice:  "The fabric has less bandwidth between leaves than within them. Keep ranks that talk most on one leaf."})
		return
	}
	r := uneven[0]
	beside := shareOf("parallel_use", "of the parallel links in use", q.parallelUse(r))
	q.report(r.held.span, Finding{Code: Congestion, Severity: Warning, Area: Fabric, Actor: Administrator, Subjects: ends(uneven), Evidence: append(r.figures(), beside),
		Message: fmt.Sprintf("Routes crowded onto %s: %s, while it and its parallel links were %s used on average.", r.title(), q.fullness(r), beside.Text) + r.effect(),
		Advice:  "Check the subnet manager's routing engine and adaptive routing, and whether links of that switch are missing."})
}

// mostlyFull reports whether most hosts filled a compute link of their own.
func (q *inquiry) mostlyFull() bool {
	full := 0
	for _, h := range q.hosts {
		if slices.ContainsFunc(h.rails(), q.isFull) {
			full++
		}
	}
	return 2*full > len(q.hosts)
}

// parallelUse is the mean load, while a link was a root, of the job's links that
// could have stood in for it: those into the same leaf, or else out of the same
// switch to switches that are not the job's leaves.
func (q *inquiry) parallelUse(r *root) float64 {
	leaves := leafSet(q.Fabric.Placement)
	var all fabric.Load
	for i, l := range q.Fabric.Links {
		parallel := l.From.Node == r.From.Node && !leaves[l.To.Node]
		if leaves[r.To.Node] {
			parallel = l.To.Node == r.To.Node
		}
		if parallel && l.Job && l.From.Kind == fabric.Switch && l.To.Kind == fabric.Switch {
			for _, at := range r.steps {
				all.Add(q.Fabric.Steps[at].Links[i])
			}
		}
	}
	use, _ := all.Utilisation()
	return use
}

// stalledPorts reports stalls whose root was not seen.
func (q *inquiry) stalledPorts() {
	var ports []*port
	var stalls stretch
	for _, p := range q.ports {
		if q.sustained(p.stalled, p.waitSeen) || p.peggedInStall() {
			ports = append(ports, p)
			stalls.include(p.stalled)
		}
	}
	if len(ports) == 0 {
		return
	}
	if cause := q.bottleneck(stalls.span); cause != nil {
		cause.foldStall(stalls)
		return
	}
	// Senders wait for a receiver whose link the job fills.
	if slices.ContainsFunc(q.ports, func(p *port) bool { return q.isFull(p) && p.full.overlaps(stalls.span) }) {
		return
	}
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(b.stalled.mean(), a.stalled.mean()) })
	f := Finding{Code: Congestion, Severity: Warning, Area: Fabric, Actor: Administrator, Subjects: portNames(ports),
		Message: fmt.Sprintf("%s stalled, for up to about %s of the time. Only victims were seen, not the link that held them back.",
			some(portNames(ports)), units.Percent(stalls.peak)),
		Advice:   "Record the fabric too (--sources, or a site recorder), so that the root can be named.",
		Evidence: []Figure{countOf("ports", "stalled ports", float64(len(ports))), shareOf("stall", "stalled (estimate)", stalls.peak)}}
	if q.swept() {
		f.Advice = "Sweep more often (--fabric-interval), and check that all switches answer, so that the root can be named."
	}
	if ports[0].peggedInStall() {
		f.Message += " The wait counter then was full, so the stall may have gone on."
	}
	q.report(stalls.span, f)
}

// bottleneck finds a finding that explains senders being held back in a span. A
// link's rate is read seldom, so the time at which it fell is not relied on.
func (q *inquiry) bottleneck(during span) *Finding {
	return cmp.Or(q.earlier(during, LinkFlap), q.earlier(q.whole(), LinkDegraded, Imbalance, IdleRail))
}

// peggedInStall reports whether a stall was the last that the port's wait
// counter could tell of. A real one fills 32 bits within seconds.
func (p *port) peggedInStall() bool {
	return p.stalled.steps > 0 && p.stalled.to >= p.waitSeen.to && p.Metric(counter.XmitWait).Total.Marks&series.Saturated != 0
}
