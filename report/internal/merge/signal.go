package merge

import (
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
)

// signalKey is a metric of all of a host's objects of one kind.
type signalKey struct {
	kind   record.Kind
	metric string
}

// signalKeys lists the series of the session aggregate, in their order there.
func signalKeys() []signalKey {
	var keys []signalKey
	add := func(kind record.Kind, metrics ...string) {
		for _, m := range metrics {
			keys = append(keys, signalKey{kind, m})
		}
	}
	ports := counter.PortMetrics()
	add(record.KindPort, ports[:]...)
	add(record.KindNode, counter.CPUBusy, counter.CPUIOWait, counter.CPUIdle)
	add(record.KindNet, counter.XmitBytes, counter.RcvBytes)
	add(record.KindIPoIB, counter.XmitBytes, counter.RcvBytes)
	add(record.KindMount, counter.ReadBytes, counter.WriteBytes, counter.ReadCalls, counter.WriteCalls, counter.MetadataOps)
	return keys
}

// Signal is one metric across the hosts, over time.
type Signal struct {
	Kind record.Kind
	Metric
	// Sum is all hosts together.
	Sum *series.Bins
	// Steps compares the hosts' rates in each step.
	Steps []Spread
}

// Spread compares the hosts whose rate is known in one step.
type Spread struct {
	Hosts                   int32
	LeastHost, GreatestHost int32 // positions in Result.Hosts
	Least, Greatest         float64
	sum                     float64
}

// Mean is the mean host's rate.
func (s Spread) Mean() float64 { return s.sum / float64(s.Hosts) }

func newSignal(key signalKey, grid series.Grid) *Signal {
	return &Signal{Kind: key.kind, Metric: Metric{Name: key.metric}, Sum: series.NewBins(grid), Steps: make([]Spread, grid.Len)}
}

// add takes one host. Hosts come in order, so sums of floats always agree.
func (s *Signal) add(host int, b *series.Bins) {
	s.Sum.Include(b)
	for i := range s.Steps {
		rate, known := b.Rate(i)
		if !known {
			continue
		}
		step := &s.Steps[i]
		if step.Hosts == 0 || rate < step.Least {
			step.Least, step.LeastHost = rate, int32(host)
		}
		if step.Hosts == 0 || rate > step.Greatest {
			step.Greatest, step.GreatestHost = rate, int32(host)
		}
		step.Hosts++
		step.sum += rate
	}
}
