package findings

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/units"
)

// linkDegraded reports cables that are narrower or slower than they should be.
func (q *inquiry) linkDegraded() {
	users := q.usersOfPorts()
	q.reportCables(func(c *cable) (Finding, span, bool) {
		if f, found := q.downThroughout(c, users); found {
			return f, span{}, true
		}
		if c.rate.bytes == 0 || c.rate.bytes >= c.best.bytes {
			return Finding{}, span{}, false
		}
		left := shareOf("rate", "of the expected rate", c.rate.bytes/c.best.bytes)
		// A link that retrains for its errors often comes back slower.
		if c.cause != nil {
			c.cause.fold(fmt.Sprintf("It ran at %s in place of %s.", c.rate.name, c.best.name), left)
			return Finding{}, span{}, false
		}
		f := Finding{Code: LinkDegraded, Severity: Warning,
			Message:  fmt.Sprintf("%s ran at %s, %s of the %s %s.", c.title(), c.rate.name, left.Text, c.best.name, c.against),
			Advice:   c.mend("Reseat or replace the cable, and check the port's configured width and speed."),
			Evidence: []Figure{byteRateOf("link", "link rate", c.rate.bytes), byteRateOf("expected", "expected", c.best.bytes), left}}
		if c.against == ofPeers {
			f.Advice += " An older adapter or switch would look the same."
		}
		return f, c.slowSince, true
	})
}

const ofPeers = "of its peers"

// usersOfPorts has, under a port's name, an entry for each host that carried
// traffic on it: the number of links that this host had.
func (q *inquiry) usersOfPorts() map[record.Object][]int {
	users := map[record.Object][]int{}
	for _, p := range q.ports {
		if q.inUse(p) {
			users[p.Object.Object] = append(users[p.Object.Object], p.host.links())
		}
	}
	return users
}

func (h *host) links() (n int) {
	for _, p := range h.ports {
		if slices.ContainsFunc(p.History, isUp) {
			n++
		}
	}
	return n
}

// downThroughout tells a rail that failed before the job from a port without a
// cable: most hosts used that port, and had more links for it.
func (q *inquiry) downThroughout(c *cable, users map[record.Object][]int) (Finding, bool) {
	p := c.port
	if p == nil || c.cause != nil || len(p.History) == 0 || slices.ContainsFunc(p.History, isUp) || 2*len(users[p.Object.Object]) <= len(q.hosts) {
		return Finding{}, false
	}
	own, peers := p.host.links(), 0
	for _, links := range users[p.Object.Object] {
		if links > own {
			peers++
		}
	}
	return Finding{Code: LinkDegraded, Severity: Warning,
		Message:  fmt.Sprintf("%s was not up at any time, while that port carried traffic on %s.", c.title(), units.Plural(peers, "other host")),
		Advice:   c.mend("Check that it is plugged in and enabled, and that the subnet manager has brought it up."),
		Evidence: []Figure{countOf("peers", "hosts that used that port", float64(peers))}}, 2*peers > len(q.hosts)
}

func rateOfPort(p record.Port) linkRate {
	if p.Speed == "" {
		return linkRate{float64(p.DataBitsPerSecond) / 8, units.With(float64(p.DataBitsPerSecond), "b/s")}
	}
	return linkRate{float64(p.DataBitsPerSecond) / 8, fmt.Sprintf("%dx%s", p.Lanes, p.Speed)}
}

// compareRates holds each host's port against its own past and against its
// peers: the ports of the same name, role and kind on the other hosts.
func (q *inquiry) compareRates() {
	type like struct {
		record.Object
		role
		layer string
	}
	key := func(p *port) like { return like{p.Object.Object, p.role, p.Facts().LinkLayer} }
	votes, usual := map[like]map[linkRate]int{}, map[like]linkRate{}
	for _, p := range q.ports {
		c, k := q.cableAt[p.name], key(p)
		if q.ownRates(c); c.best.bytes == 0 {
			continue
		}
		if votes[k] == nil {
			votes[k] = map[linkRate]int{}
		}
		votes[k][c.best]++
		if lead := votes[k][c.best] - votes[k][usual[k]]; lead > 0 || lead == 0 && c.best.bytes > usual[k].bytes {
			usual[k] = c.best
		}
	}
	for _, p := range q.ports {
		if c, peers := q.cableAt[p.name], usual[key(p)]; peers.bytes > c.best.bytes {
			c.best, c.against = peers, ofPeers
		}
	}
}

// ownRates finds the slowest rate of a host's port in the time in question, and
// the fastest that it ever had.
func (q *inquiry) ownRates(c *cable) {
	c.against = "that it had at another time"
	for i, facts := range c.port.History {
		rate := rateOfPort(facts)
		if !isUp(facts) || rate.bytes == 0 {
			continue
		}
		if rate.bytes > c.best.bytes {
			c.best = rate
		}
		during, within := q.held(c.port, i)
		if within && (c.rate.bytes == 0 || rate.bytes < c.rate.bytes) {
			c.rate, c.slowSince = rate, during
		} else if within && rate == c.rate {
			c.slowSince.widen(during)
		}
	}
}
