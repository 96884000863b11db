package merge

import (
	"maps"
	"slices"
	"sync"

	"github.com/ibprof/ibprof/internal/series"
)

// binStore passes one host's bins on to a later host. They would otherwise be a
// third of a merge's garbage, and each collection walks all that is kept of
// every host so far.
type binStore struct {
	grid series.Grid
	mu   sync.Mutex
	free []*series.Bins
}

func (s *binStore) take() *series.Bins {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return series.NewBins(s.grid)
	}
	b := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	b.Clear()
	return b
}

func (s *binStore) takeBack(m *hostMerge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = slices.AppendSeq(slices.AppendSeq(s.free, maps.Values(m.bins)), maps.Values(m.signals))
}
