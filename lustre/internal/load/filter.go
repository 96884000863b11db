package load

import (
	"github.com/ibprof/ibprof/lustre/internal/jobid"
	"github.com/ibprof/ibprof/lustre/internal/record"
)

// JobFilter keeps other jobs out of one job's records.
type JobFilter struct {
	tag string
	job *jobid.Matcher
}

// NewJobFilter returns the filter for a job, a tag and a format as in Window.
func NewJobFilter(job, tag, format string) (*JobFilter, error) {
	matcher, err := jobid.New(job, format)
	if err != nil {
		return nil, err
	}
	return &JobFilter{tag, matcher}, nil
}

// Keep reports whether r is about everybody or about the job. A job's record
// that lacks the tag is kept, to show that the tag is set wrongly, but loses
// its other tags, since one of them names a job.
func (f *JobFilter) Keep(r *record.Record) bool {
	id, isJob := record.JobOf(r, f.tag)
	if isJob && id == "" {
		r.Tags = ""
	}
	return id == "" || f.job.Match(id) == jobid.Yes
}
