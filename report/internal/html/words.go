package html

import (
	"fmt"
	"math"
	"strings"

	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/page"
)

// unit is what a chart measures. The script knows the same three.
type unit string

const (
	byteRate  unit = "B/s"
	countRate unit = "/s"
	share     unit = "%"
)

func (u unit) rate(v float64) string {
	switch u {
	case byteRate:
		return units.ByteRate(v)
	case share:
		return units.Percent(v)
	}
	return units.Count(v) + "/s"
}

func (u unit) total(v float64) string {
	if u == byteRate {
		return units.Bytes(v)
	}
	return units.Count(v)
}

// ceiling is a round number for the top of a scale.
func (u unit) ceiling(peak float64) float64 {
	if u == share || peak <= 0 {
		return max(peak, 1)
	}
	power := math.Pow(10, math.Floor(math.Log10(peak)))
	for _, round := range []float64{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if round*power >= peak {
			return round * power
		}
	}
	return 10 * power
}

// name makes someone's name for something fit to show: without characters that
// hide or reorder text, and of bounded length.
func name(s string) string { return shortName(s, 64) }

func shortName(s string, room int) string { return page.Shorten(plaintext.Terminal(s), room) }

func duration(d series.Micros) string { return units.Duration(d.Duration()) }

// clock gives the time since the start, like 1:05, with the decimals that
// steps of the given length need.
func clock(t, step series.Micros) string {
	decimals, grain := 0, series.Second
	for ; step%grain != 0 && decimals < 2; decimals++ {
		grain /= 10
	}
	t = (max(t, 0) + grain/2).Floor(grain)
	s := t / series.Second
	text := fmt.Sprintf("%d:%02d", s/60, s%60)
	if s >= 3600 {
		text = fmt.Sprintf("%d:%02d:%02d", s/3600, s%3600/60, s%60)
	}
	if decimals > 0 {
		text += fmt.Sprintf(".%0*d", decimals, t%series.Second/grain)
	}
	return text
}

// some names the first few of many.
func some(names []string, few int) string {
	shown := make([]string, min(len(names), few))
	for i := range shown {
		shown[i] = name(names[i])
	}
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-few)
	}
	return strings.Join(shown, ", ")
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
