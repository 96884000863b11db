package job

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/internal/atomicfile"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/sched"
)

// A node's counters cover all its jobs, so each recording must know of the
// others. The prolog of every job, profiled or not, leaves its task in the spool
// and tells the recorders that run; the epilog takes both back.

const (
	jobsDir   = "jobs"
	jobPrefix = "job-"
)

// jobKey names the socket of the recording that hooks make of a job.
func jobKey(j sched.Job) string { return jobPrefix + digest(j.Cluster+"/"+j.Key()) }

func (t task) residentFile(j sched.Job) string {
	return filepath.Join(t.Options.Spool, jobsDir, jobKey(j))
}

// arrive notes that the task's job is on this node.
func (t task) arrive() error {
	err := os.MkdirAll(filepath.Join(t.Options.Spool, jobsDir), 0o700)
	if err == nil {
		err = atomicfile.WritePath(t.residentFile(*t.Job), atomicfile.Options{Perm: 0o600}, atomicfile.Bytes(t.line()))
	}
	t.announce(*t.Job, true)
	return err
}

// forget notes that a job has left this node.
func (t task) forget(j sched.Job) {
	if os.Remove(t.residentFile(j)) == nil {
		t.announce(j, false)
	}
}

func (t task) announce(j sched.Job, here bool) {
	for _, key := range control.Keys(t.Options.Spool, "") {
		if key != jobKey(j) && filepath.Ext(key) == "" {
			control.Tell(t.Options.Spool, key, control.Request{Mark: &record.Span{Kind: record.SpanJob, ID: j.ID, Open: here}})
		}
	}
}

// resident reads the task that a prolog left.
func resident(path string) (t task, found bool) {
	text, err := os.ReadFile(path)
	return t, err == nil && json.Unmarshal(text, &t) == nil && t.Job != nil
}

// neighbours lists the other jobs on this node. One without a recorder to show
// that it lives may have gone without an epilog, and is checked.
func (t task) neighbours() []sched.Job {
	dir := filepath.Join(t.Options.Spool, jobsDir)
	entries, _ := os.ReadDir(dir)
	var jobs []sched.Job
	for _, entry := range entries {
		other, found := resident(filepath.Join(dir, entry.Name()))
		if !found || other.Job.ID == t.Job.ID {
			continue
		}
		if !control.Tell(t.Options.Spool, jobKey(*other.Job), control.Request{}) {
			if presence, _ := t.client().Presence(context.Background(), *other.Job); presence == sched.Gone {
				t.forget(*other.Job)
				continue
			}
		}
		jobs = append(jobs, *other.Job)
	}
	return jobs
}

// passMarks hands marks to the recorder, beginning with the jobs that were here
// first. Where identities are private, a job's id never reaches the journal.
func (s *sampler) passMarks(controls chan<- capture.Control) {
	private := sync.OnceValue(func() bool {
		if s.Job == nil {
			return s.Options.Private == On
		}
		client := s.client()
		client.CacheDir = filepath.Join(s.Options.Spool, "cache")
		return s.private(context.Background(), client)
	})
	aliases, count := map[string]string{}, 0
	pass := func(span record.Span) {
		if id := span.ID; span.Kind == record.SpanJob && private() {
			if aliases[id] == "" {
				count++
				aliases[id] = fmt.Sprintf("other-%d", count)
			}
			if span.ID = aliases[id]; !span.Open {
				delete(aliases, id)
			}
		}
		controls <- capture.Control{Mark: &span}
	}
	if s.Hook != nil {
		for _, j := range s.neighbours() {
			pass(record.Span{Kind: record.SpanJob, ID: j.ID, Open: true})
		}
	}
	for span := range s.server.Marks {
		pass(span)
	}
}
