package load

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ibprof/ibprof/lustre/internal/record"
)

// Reading is the newest value of one series. No two have the same Kind, Name,
// Filesystem, Target and Host, so those can be a metric's labels.
type Reading struct {
	Kind                     record.Kind
	Name                     string // in the plugins' spelling: "read", "mkdir", "free_space", "CPU_Usage"
	Filesystem, Target, Host string
	Unit                     string
	Value                    float64
	Time                     time.Time // the record's own
}

type held struct {
	Reading
	arrived time.Time
}

// Latest keeps the newest value of each series of everybody's load. Jobs'
// records are left out, since their series have no bound. It is safe for concurrent use.
type Latest struct {
	maxAge time.Duration
	jobTag string
	now    func() time.Time

	mu     sync.Mutex
	series map[key]held
}

// NewLatest returns an empty view. Age counts from a record's arrival, so the
// appliance's clock need not agree with now.
func NewLatest(maxAge time.Duration, jobTag string, now func() time.Time) *Latest {
	return &Latest{maxAge: maxAge, jobTag: jobTag, now: now, series: map[key]held{}}
}

// Add takes a record, unless its series has a newer one.
func (l *Latest) Add(r record.Record) {
	if _, isJob := record.JobOf(&r, l.jobTag); isJob || !record.IsLoad(&r) {
		return
	}
	kind, name := record.Meaning(&r)
	k := key{kind: kind, filesystem: r.Filesystem, place: cmp.Or(r.Target, r.Host), name: name, onServer: r.Target == ""}
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	old, known := l.series[k]
	if known && !r.Time.After(old.Time) && now.Sub(old.arrived) <= l.maxAge || !known && len(l.series) >= maxSeries {
		return
	}
	l.series[k] = held{Reading{kind, name, r.Filesystem, r.Target, r.Host, r.Unit, r.Value, r.Time}, now}
}

// Readings returns the series in a fixed order, and forgets those that have been silent for too long.
func (l *Latest) Readings() []Reading {
	now := l.now()
	l.mu.Lock()
	maps.DeleteFunc(l.series, func(_ key, h held) bool { return now.Sub(h.arrived) > l.maxAge })
	readings := make([]Reading, 0, len(l.series))
	for _, h := range l.series {
		readings = append(readings, h.Reading)
	}
	l.mu.Unlock()
	slices.SortFunc(readings, func(a, b Reading) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Filesystem, b.Filesystem),
			cmp.Compare(a.Target, b.Target), cmp.Compare(a.Host, b.Host))
	})
	return readings
}
