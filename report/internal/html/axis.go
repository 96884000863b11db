package html

import (
	"time"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/report/internal/html/internal/heat"
)

// axis is the time that all charts of a page share. Times are counted from Origin.
type axis struct {
	series.Grid
	Origin series.Micros
}

// label is text at a share of a chart's width or height.
type label struct {
	At      float64
	Text    string
	Flagged bool
}

// Columns is the width of every chart in its own units.
func (a axis) Columns() int { return heat.Columns(a.Len) }

// at is a moment's share of the width.
func (a axis) at(t series.Micros) float64 {
	return min(max(float64(t-a.Start)/float64(a.Time(a.Len)-a.Start), 0), 1)
}

func (a axis) clock(t series.Micros) string { return clock(t-a.Origin, a.Step) }

func (a axis) between(from, to series.Micros) string { return a.clock(from) + " to " + a.clock(to) }

// tickSteps are the round times between ticks.
func tickSteps() []series.Micros {
	var steps []series.Micros
	for _, ms := range []series.Micros{10, 20, 50, 100, 200, 500} {
		steps = append(steps, ms*1000)
	}
	for _, s := range []series.Micros{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		steps = append(steps, s*series.Second)
	}
	for _, hours := range []time.Duration{1, 2, 3, 6, 12, 24, 48, 96, 168, 720, 2160} {
		steps = append(steps, series.Of(hours*time.Hour))
	}
	return steps
}

// Ticks are at most a dozen round times.
func (a axis) Ticks() (ticks []label) {
	end := a.Time(a.Len)
	for _, step := range tickSteps() {
		if (end-a.Start)/step > 10 {
			continue
		}
		for t := series.Micros(0); a.Origin+t <= end; t += step {
			ticks = append(ticks, label{At: a.at(a.Origin + t), Text: clock(t, step)})
		}
		break
	}
	return ticks
}

// axisData is the axis as the script reads it, in seconds.
type axisData struct {
	Start     float64   `json:"start"`
	Step      float64   `json:"step"`
	Steps     int       `json:"steps"`
	Columns   int       `json:"columns"`
	Epoch     float64   `json:"epoch"`
	TickSteps []float64 `json:"tickSteps"`
}

// Data is for the script.
func (a axis) Data() axisData {
	d := axisData{Start: (a.Start - a.Origin).Seconds(), Step: a.Step.Seconds(), Steps: a.Len, Columns: a.Columns(), Epoch: a.Origin.Seconds()}
	for _, step := range tickSteps() {
		d.TickSteps = append(d.TickSteps, step.Seconds())
	}
	return d
}
