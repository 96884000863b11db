package findings

import (
	"fmt"

	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// smallIO reports many tiny reads or writes. The two are judged apart, since
// large writes would hide small reads.
func (q *inquiry) smallIO() {
	for _, fs := range q.mounted() {
		what, c := "writes", fs.Client
		small, bytes := q.smallCalls(c.Write, c.WriteCalls)
		if reads, read := q.smallCalls(c.Read, c.ReadCalls); reads.sum > small.sum {
			what, small, bytes = "reads", reads, read
		}
		if small.steps == 0 {
			continue
		}
		f := Finding{Code: SmallIO, Severity: Warning, Area: Storage, Actor: User, Subjects: []string{fs.Name},
			Message: fmt.Sprintf("The job made %s %s a second on %s for %s, of only %s on average.",
				units.Count(small.mean()), what, fs.Name, lasting(small.time), units.Bytes(bytes/small.sum)),
			Advice:   "Read and write a megabyte or more at a time: enlarge buffers, or use collective I/O (MPI-IO, HDF5).",
			Evidence: []Figure{rateOf("calls", what, small.mean()), bytesOf("call", "mean size", bytes/small.sum), secondsOf("small", "for", small.time)}}
		weakenIfShared(&f, q.hosts)
		q.report(small.span, f)
	}
}

// smallCalls gives the steps with many small calls, and their bytes, if they lasted.
func (q *inquiry) smallCalls(data, calls merge.Flow) (small stretch, bytes float64) {
	for i := 0; data.Series != nil && i < q.Grid.Len; i++ {
		rate, known := data.Series.Rate(i)
		if n := atLeast(calls.Series, i); known && n >= q.limits.CallRate && rate/n <= q.limits.CallBytes {
			small.add(step(q.Grid, i), n)
			bytes += rate * q.Grid.Step.Seconds()
		}
	}
	if !q.sustained(small, q.jobSeen(calls)) {
		return stretch{}, 0
	}
	return small, bytes
}
