package findings

import (
	"slices"

	"github.com/ibprof/ibprof/report/internal/merge"
)

// mounted lists the file systems whose client statistics were recorded.
func (q *inquiry) mounted() []*merge.Filesystem {
	if q.Lustre == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.Lustre.Filesystems), func(fs *merge.Filesystem) bool { return fs.Client == nil })
}

// jobSeen holds the steps in which a flow of the job's was counted on some host.
// The rates are then lower bounds.
func (q *inquiry) jobSeen(f merge.Flow) (seen stretch) {
	for i := 0; f.Series != nil && i < q.Grid.Len; i++ {
		if _, known := f.Series.Rate(i); known {
			seen.add(step(q.Grid, i), 0)
		}
	}
	return seen
}

// bytesAt is a lower bound of what was read and written a second in a step.
func bytesAt(io merge.IO, i int) float64 {
	return atLeast(io.Read.Series, i) + atLeast(io.Write.Series, i)
}

// busyWith holds the steps in which the job read or wrote more than the floor.
func (q *inquiry) busyWith(fs *merge.Filesystem) (busy stretch) {
	for i := range q.Grid.Len {
		if rate := bytesAt(fs.Client.IO, i); rate >= q.limits.TrafficFloor {
			busy.add(step(q.Grid, i), rate)
		}
	}
	return busy
}

// about finds the warning with one of the codes about a file system.
func (q *inquiry) about(fs *merge.Filesystem, codes ...string) *Finding {
	for _, f := range q.found {
		if f.Severity != Info && slices.Contains(codes, f.Code) && slices.Contains(f.Subjects, fs.Name) {
			return f
		}
	}
	return nil
}
