package findings

import (
	"slices"

	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
)

const (
	linkDowned  = "link_downed"
	linkRetrain = "link_error_recovery"
)

// cable joins what a host and the fabric's sweeps saw of one cable of the job's.
type cable struct {
	// ends has the subjects of one end, or of both where the fabric is known.
	ends []string
	// host is empty between switches. Its port is nil if it recorded nothing.
	host  string
	port  *port
	rises []rise
	// drops is how often it went down, within outage.
	drops     float64
	outage    span
	stillDown bool
	// rate is its slowest and best what it should have, by the standard in against.
	rate, best linkRate
	against    string
	slowSince  span
	// cause is the first warning about it.
	cause *Finding
}

// rise is an error counter that rose at one end.
type rise struct {
	end, counter string
	count        float64
	marks        series.Marks
	span
}

// linkRate is a link's data rate, and its name such as "4xHDR".
type linkRate struct {
	bytes float64
	name  string
}

func (q *inquiry) gatherCables() {
	for _, p := range q.ports {
		c := &cable{ends: []string{p.name}, host: p.host.Name, port: p}
		q.cables, q.cableAt[p.name] = append(q.cables, c), c
		for _, m := range p.Metrics {
			c.note(rise{p.name, m.Name, float64(m.Total.Value), m.Total.Marks, span{m.From, m.To}})
		}
		q.noteStates(c)
	}
	q.compareRates()
	q.gatherFabricCables()
}

// note takes a counter's rise. A host and a sweep may both tell of the same one.
func (c *cable) note(r rise) {
	if class := counter.Named(r.counter).Class; r.count == 0 || class != counter.LinkError && class != counter.LinkDown {
		return
	}
	if r.counter == linkDowned {
		c.drops = max(c.drops, r.count)
		c.outage.widen(r.span)
		return
	}
	i := slices.IndexFunc(c.rises, func(old rise) bool { return old.end == r.end && old.counter == r.counter })
	if i < 0 {
		c.rises = append(c.rises, r)
	} else if r.count > c.rises[i].count {
		c.rises[i] = r
	}
}

// held is the time for which entry i of a port's history held. It may be empty.
func (q *inquiry) held(p *port, i int) (span, bool) {
	s := span{p.host.Origin + p.History[i].Elapsed, p.host.End}
	if i+1 < len(p.History) {
		s.to = p.host.Origin + p.History[i+1].Elapsed
	}
	return s, s.from <= q.End && (s.to > q.Start || i+1 == len(p.History))
}

// noteStates finds outages in a port's states, for devices whose link_downed is
// missing or full.
func (q *inquiry) noteStates(c *cable) {
	history, drops := c.port.History, 0.0
	for i := 1; i < len(history); i++ {
		during, within := q.held(c.port, i)
		if !within {
			continue
		}
		wasUp := slices.ContainsFunc(history[:i], func(p record.Port) bool { return p.State == record.StateActive })
		if c.stillDown = wasUp && !isUp(history[i]); c.stillDown {
			c.outage.widen(during)
			if isUp(history[i-1]) {
				drops++
			}
		}
	}
	c.drops = max(c.drops, drops)
}

// title names the cable in a sentence.
func (c *cable) title() string {
	if len(c.ends) == 1 {
		return "The link of " + c.ends[0]
	}
	return "The cable between " + c.ends[0] + " and " + c.ends[1]
}

// mend says what the administrator, and meanwhile the user, can do.
func (c *cable) mend(action string) string {
	if c.host == "" {
		return action + " Until then, disable the port so that traffic is routed around it."
	}
	return action + " Until then, keep jobs off " + c.host + "."
}

// maxCables is the most findings of one code about single cables.
const maxCables = 8

// reportCables reports the cables that a rule has words for, the gravest first.
// Beyond a few, the rest share one finding, which still names them all.
func (q *inquiry) reportCables(judge func(*cable) (Finding, span, bool)) {
	type verdict struct {
		*cable
		Finding
		during span
	}
	var all []verdict
	for _, c := range q.cables {
		if f, during, found := judge(c); found {
			if f.Subjects, f.Area, f.Actor = slices.Clone(c.ends), Links, Administrator; c.host == "" {
				f.Area, f.Message = Fabric, f.Message+" It lies on a shortest path between the job's nodes."
			}
			all = append(all, verdict{c, f, during})
		}
	}
	slices.SortStableFunc(all, func(a, b verdict) int { return b.Severity.rank() - a.Severity.rank() })
	rest := map[Area]*Finding{}
	for i, v := range all {
		f := rest[v.Area]
		switch {
		case i < maxCables:
			f = q.report(v.during, v.Finding)
		case f == nil:
			v.Evidence, v.Advice = []Figure{{}}, "Many cables at once point to a switch, its firmware or a recent change."
			f = q.report(span{}, v.Finding)
			f.Subjects, rest[v.Area] = nil, f
			fallthrough
		default:
			f.Subjects = append(f.Subjects, v.ends...)
			f.Evidence[0] = countOf("cables", "cables", f.Evidence[0].Value+1)
			f.Message = "The same holds for " + some(f.Subjects) + "."
		}
		if v.Severity != Info && v.cause == nil {
			if v.cause = f; v.port != nil {
				v.port.cause = f
			}
		}
	}
}
