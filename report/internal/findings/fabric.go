package findings

import (
	"fmt"
	"time"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

// swept reports whether the switches' counters are known for some time.
func (q *inquiry) swept() bool { return q.Fabric != nil && len(q.Fabric.Steps) > 0 }

func between(from, to time.Time) span { return span{series.At(from), series.At(to)} }

// gatherFabricCables adds the far ends of the hosts' cables, and what the sweeps
// saw of all cables that the job may use.
func (q *inquiry) gatherFabricCables() {
	f := q.Fabric
	if f == nil {
		return
	}
	for _, l := range f.Links {
		if l.Job && l.From.Host != "" && l.To.Node != 0 {
			q.cableOf(fabric.Cable{At: l.From, Peer: l.To})
		}
	}
	for _, e := range f.Errors {
		if e.Job {
			q.cableOf(e.Cable).note(rise{e.At.String(), e.Counter, float64(e.Count.Value), e.Count.Marks, between(e.From, e.To)})
		}
	}
	for _, o := range f.Outages {
		if o.Job {
			c := q.cableOf(o.Cable)
			c.drops, c.stillDown = max(c.drops, float64(o.Drops)), c.stillDown || o.StillDown
			if c.outage.widen(between(o.From, o.To)); o.StillDown {
				c.outage.to = q.End
			}
		}
	}
	for _, d := range f.Degraded {
		if d.Job {
			c := q.cableOf(d.Cable)
			c.rate, c.best = linkRate{d.Rate.BytesPerSecond(), d.Rate.String()}, linkRate{d.Best.BytesPerSecond(), d.Best.String()}
			c.against = "that both ends can do"
		}
	}
}

// portAt finds the host's own view of a port in the fabric, or returns nil.
func (q *inquiry) portAt(e fabric.End) *port {
	if e.Host == "" {
		return nil
	}
	return q.byName[e.String()]
}

func (q *inquiry) cableOf(of fabric.Cable) *cable {
	near, far := of.At, of.Peer
	if far.Host != "" {
		near, far = far, near
	}
	c := q.cableAt[near.String()]
	if c == nil {
		c = &cable{ends: []string{near.String()}}
		q.cables, q.cableAt[near.String()] = append(q.cables, c), c
	}
	if c.host = near.Host; len(c.ends) == 1 && far.Node != 0 {
		c.ends, q.cableAt[far.String()] = append(c.ends, far.String()), c
	}
	return c
}

// fabricGaps reports sweeps that were meant to cover the job and did not.
func (q *inquiry) fabricGaps() {
	f := q.Fabric
	if f == nil {
		return
	}
	gaps := Finding{Code: DataGaps, Severity: Info, Area: Fabric, Actor: Administrator,
		Advice: "See the notes on the data. \"ibprof doctor\" on the job's first node checks access to the fabric."}
	add := func(sentence string, figure Figure) {
		gaps.Message, gaps.Evidence = gaps.Message+sentence+" ", append(gaps.Evidence, figure)
	}
	if unseen := f.Unseen.Seconds(); unseen > q.limits.Gap*q.whole().seconds() && unseen > q.limits.Samples*q.Grid.Step.Seconds() {
		add("The sweeps of the fabric miss "+lasting(unseen)+" of the job.", secondsOf("unswept", "not swept", unseen))
	}
	if lost := f.Part.Unmatched; len(lost) > 0 {
		gaps.Subjects = append(gaps.Subjects, lost...)
		add(some(lost)+" could not be found in the fabric.", countOf("unmatched_hosts", "hosts not found", float64(len(lost))))
	}
	var unread []string
	for _, l := range f.Links {
		if l.Job && q.swept() && !l.Bytes.Known {
			unread = append(unread, l.From.String())
		}
	}
	if len(unread) > 0 {
		gaps.Subjects = append(gaps.Subjects, unread...)
		add(fmt.Sprintf("Nothing was read of %s that the job may use.", units.Plural(len(unread), "link")), countOf("unread_links", "links not read", float64(len(unread))))
	}
	if gaps.Message != "" {
		gaps.Message += "Errors and congestion there are unknown."
		q.report(span{}, gaps)
	}
}
