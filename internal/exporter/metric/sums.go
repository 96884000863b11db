package metric

import (
	"maps"
	"slices"
	"strings"
)

// Sums adds up amounts by their labels, so that no series is given twice.
type Sums map[Labels]int64

// AddSums adds a series for each sum, in a fixed order.
func (f *Family) AddSums(sums Sums) {
	for _, l := range slices.SortedFunc(maps.Keys(sums), func(a, b Labels) int { return strings.Compare(a.text, b.text) }) {
		f.Int(l, sums[l])
	}
}
