package findings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// metadataStorm reports a job that opens, stats or creates files at a rate that
// loads a metadata server.
func (q *inquiry) metadataStorm() {
	for _, fs := range q.mounted() {
		var storm stretch
		for i := range q.Grid.Len {
			if rate := atLeast(fs.Client.Metadata.Series, i); rate >= q.limits.MetadataRate {
				storm.add(step(q.Grid, i), rate)
			}
		}
		if !q.sustained(storm, q.jobSeen(fs.Client.Metadata)) {
			continue
		}
		f := Finding{Code: MetadataStorm, Severity: Warning, Area: Storage, Actor: User, Subjects: append(busiestMDT(fs), fs.Name),
			Message: fmt.Sprintf("The job made %s metadata operations a second on %s for %s%s.", units.Count(storm.mean()), fs.Name, lasting(storm.time), commonest(fs)),
			Advice:  "Use fewer, larger files, keep them open, and put small inputs and software into an archive or on local disk.",
			Evidence: []Figure{rateOf("metadata_ops", "operations", storm.mean()), rateOf("peak_metadata_ops", "at the peak", storm.peak),
				secondsOf("storm", "for", storm.time)}}
		// The clients answer some operations from their caches.
		if requests := fs.Client.MDTs.RPCs.Total; requests.Known && float64(requests.Value) < storm.sum/10 {
			f.Severity = Info
			f.fold("Few of them reached the servers.", countOf("mdt_requests", "requests to MDTs", float64(requests.Value)))
		}
		weakenIfShared(&f, q.hosts)
		q.report(storm.span, f)
	}
}

func busiestMDT(fs *merge.Filesystem) (subject []string) {
	var most uint64
	for _, t := range fs.Targets {
		if n := t.Client.RPCs.Total.Value; t.MDT && n > most {
			most, subject = n, []string{fs.Name + "/" + t.Name}
		}
	}
	return subject
}

func commonest(fs *merge.Filesystem) (clause string) {
	var most uint64
	for _, name := range slices.Sorted(maps.Keys(fs.Client.Operations)) {
		if n := fs.Client.Operations[name].Value; n > most {
			most, clause = n, ", most often "+name
		}
	}
	return clause
}
