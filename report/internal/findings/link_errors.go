package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

const (
	remoteErrors = "rcv_remote_physical_errors"
	cutByWindow  = " The window cuts through a reading, so this may have happened just outside it."
)

// linkErrors reports cables on which errors rose. Those of a cable that went
// down are part of that finding.
func (q *inquiry) linkErrors() {
	q.reportCables(func(c *cable) (Finding, span, bool) {
		if len(c.rises) == 0 || c.cause != nil {
			return Finding{}, span{}, false
		}
		worst := c.worstRise()
		var during span
		for _, r := range c.rises {
			during.widen(r.span)
		}
		f := Finding{Code: LinkErrors, Severity: q.errorSeverity(c), Advice: c.mend("Clean, reseat or replace the cable."), Evidence: c.errorFigures()}
		f.Message = fmt.Sprintf("%s had errors: %s rose by %s", c.title(), worst.counter, worst.amount())
		if len(c.ends) > 1 {
			f.Message += " at " + worst.end
		}
		if f.Message += "."; worst.marks&series.Estimate != 0 {
			f.Message += cutByWindow
		}
		if worst.marks&series.Saturated != 0 {
			f.Message += " The counter is now full, and misses any more."
		} else if f.Severity == Info && worst.marks&series.Reset == 0 {
			f.Advice = "So few do no harm. Watch whether they recur."
		}
		return f, during, true
	})
	q.damageFromAfar()
}

// amount writes the count no more exactly than it is known.
func (r rise) amount() string {
	switch {
	case r.marks&series.Estimate != 0:
		return "about " + units.Count(r.count)
	case r.marks&(series.Saturated|series.Reset|series.Unreadable) != 0:
		return "at least " + units.Count(r.count)
	}
	return units.Count(r.count)
}

func (c *cable) worstRise() rise {
	return slices.MaxFunc(c.rises, func(a, b rise) int { return cmp.Compare(a.count, b.count) })
}

func (q *inquiry) errorSeverity(c *cable) Severity {
	severity := Info
	for _, r := range c.rises {
		perSecond := r.count / max(1, r.seconds())
		switch {
		case r.count >= q.limits.Errors && perSecond >= q.limits.ErrorsCritical:
			return Critical
		case r.count >= q.limits.Errors && perSecond*3600 >= q.limits.ErrorsPerHour:
			severity = Warning
		// Each of these stands for a burst of errors.
		case r.counter == linkRetrain || r.counter == "local_link_integrity_errors" || r.counter == "excessive_buffer_overrun_errors":
			severity = Warning
		}
	}
	return severity
}

// errorFigures gives each counter's rise, at both ends together.
func (c *cable) errorFigures() []Figure {
	var figures []Figure
	for _, r := range c.rises {
		i := slices.IndexFunc(figures, func(f Figure) bool { return f.Key == r.counter })
		if i < 0 {
			i, figures = len(figures), append(figures, Figure{})
		}
		figures[i] = countOf(r.counter, r.counter, figures[i].Value+r.count)
	}
	return figures
}

// damageFromAfar reports packets that arrived already marked as bad, if no
// cable that was seen accounts for them.
func (q *inquiry) damageFromAfar() {
	var ports []*port
	var during span
	var total float64
	for _, p := range q.ports {
		if m := p.Metric(remoteErrors); m.Total.Value > 0 {
			ports, total = append(ports, p), total+float64(m.Total.Value)
			during.widen(span{m.From, m.To})
		}
	}
	if total < q.limits.Errors || total/max(1, during.seconds())*3600 < q.limits.ErrorsPerHour || q.earlier(during, LinkErrors, LinkFlap) != nil {
		return
	}
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(b.count(remoteErrors), a.count(remoteErrors)) })
	q.report(during, Finding{Code: LinkErrors, Severity: Warning, Area: Fabric, Actor: Administrator, Subjects: portNames(ports),
		Message:  fmt.Sprintf("%s packets reached %s already damaged. The bad cable is on the way there, and was not seen.", units.Count(total), some(portNames(ports))),
		Advice:   "Look for rising errors on the switches, with \"ibprof fabric snapshot\" and \"ibprof fabric diff\".",
		Evidence: []Figure{countOf(remoteErrors, remoteErrors, total)}})
}
