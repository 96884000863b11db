package findings

import "github.com/ibprof/ibprof/internal/series"

// span bounds a time. The zero span is empty.
type span struct{ from, to series.Micros }

func (s *span) widen(other span) {
	if other.to == 0 {
		return
	}
	if s.to == 0 || other.from < s.from {
		s.from = other.from
	}
	s.to = max(s.to, other.to)
}

func (s span) overlaps(other span) bool { return s.from < other.to && other.from < s.to }

func (s span) seconds() float64 { return (s.to - s.from).Seconds() }

// stretch sums up the steps in which something held, which need not be adjacent.
type stretch struct {
	span
	steps int
	// time is the steps' seconds, and sum is a level multiplied by them.
	time, sum, peak float64
}

func (s *stretch) add(during span, level float64) {
	s.widen(during)
	s.steps++
	s.time, s.sum, s.peak = s.time+during.seconds(), s.sum+level*during.seconds(), max(s.peak, level)
}

func (s *stretch) include(other stretch) {
	s.widen(other.span)
	s.steps, s.time, s.sum, s.peak = s.steps+other.steps, s.time+other.time, s.sum+other.sum, max(s.peak, other.peak)
}

// mean is the level over the steps, and zero if there are none.
func (s stretch) mean() float64 { return ratio(s.sum, s.time) }

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

func step(g series.Grid, i int) span { return span{g.Time(i), g.Time(i + 1)} }

// rateAt is a step's rate, if it was measured: not unknown, not cut short by a
// full or cleared counter, and not an average across a gap.
func rateAt(b *series.Bins, i int) (float64, bool) {
	const unsure = series.Gap | series.Reset | series.Saturated | series.Unreadable
	if b == nil || b.Marks[i]&unsure != 0 || b.Covered[i] < b.Step/2 {
		return 0, false
	}
	return b.Rate(i)
}

// atLeast is a lower bound of a step's rate: zero where nothing is known.
func atLeast(b *series.Bins, i int) float64 {
	if b == nil || b.Covered[i] < b.Step/2 {
		return 0
	}
	rate, _ := b.Rate(i)
	return rate
}
