package merge

import (
	"math"
	"math/bits"
	"slices"
)

const digitBits = 11

// sortRates orders rates that are not negative, whose bits are in the same order
// as they are: by the first two digits in which those differ, and then the few
// that agree in both. Spare is as long as rates. A host has dozens of series, and
// with slices.Sort their quantiles would be a third of a merge.
func sortRates(rates, spare []float64) {
	least, greatest := uint64(math.MaxUint64), uint64(0)
	for _, rate := range rates {
		// Zero is far from all other rates, and would use up the digits.
		if word := math.Float64bits(rate); word != 0 {
			least, greatest = min(least, word), max(greatest, word)
		}
	}
	if len(rates) < 64 || greatest <= least {
		slices.Sort(rates)
		return
	}
	shift := uint(max(0, bits.Len64(greatest-least)-2*digitBits))
	key := func(rate float64) uint64 { return (max(math.Float64bits(rate), least) - least) >> shift }
	var low, high [1 << digitBits]int32
	const mask = 1<<digitBits - 1
	for _, rate := range rates {
		low[key(rate)&mask]++
		high[key(rate)>>digitBits&mask]++
	}
	var lowSum, highSum int32
	for d := range low {
		low[d], lowSum = lowSum, lowSum+low[d]
		high[d], highSum = highSum, highSum+high[d]
	}
	for _, rate := range rates {
		next := &low[key(rate)&mask]
		spare[*next] = rate
		*next++
	}
	for _, rate := range spare {
		next := &high[key(rate)>>digitBits&mask]
		rates[*next] = rate
		*next++
	}
	for from, to := 0, 1; from < len(rates); from, to = to, to+1 {
		for to < len(rates) && key(rates[to]) == key(rates[from]) {
			to++
		}
		if to-from > 1 {
			slices.Sort(rates[from:to])
		}
	}
}
