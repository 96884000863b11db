package findings

import "github.com/ibprof/ibprof/internal/series"

// linkFlap reports cables that went down. Once is enough: a connection rarely
// outlives it.
func (q *inquiry) linkFlap() {
	q.reportCables(func(c *cable) (Finding, span, bool) {
		if c.drops == 0 && !c.stillDown {
			return Finding{}, span{}, false
		}
		drops := max(c.drops, 1)
		f := Finding{Code: LinkFlap, Severity: Critical, Message: c.title() + " went down " + times(drops) + ".",
			Advice: c.mend("Reseat or replace the cable."), Evidence: []Figure{countOf(linkDowned, "times down", drops)}}
		if c.stillDown {
			f.Message += " It was still down at the end."
		}
		if c.port != nil && !c.stillDown && c.port.Metric(linkDowned).Total.Marks&series.Estimate != 0 {
			f.Message += cutByWindow
		}
		// A port that the job did not use cannot have hurt it.
		if c.port != nil && c.port.Traffic().Known && !q.inUse(c.port) && q.othersInUse(c.port) {
			f.Severity = Warning
			f.Message += " It carried next to no traffic."
		}
		if len(c.rises) > 0 {
			f.Message += " Its error counters rose too."
			f.Evidence = append(f.Evidence, c.errorFigures()...)
		}
		return f, c.outage, true
	})
}

// inUse reports whether a port ever carried more than background traffic.
func (q *inquiry) inUse(p *port) bool { return float64(p.Traffic().Value) >= q.limits.TrafficFloor }

func (q *inquiry) othersInUse(p *port) bool {
	for _, other := range p.host.ports {
		if other != p && q.inUse(other) {
			return true
		}
	}
	return false
}
