package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/sched"
)

// client asks the job's scheduler. It has no cache, which is on a shared file
// system that may hang.
func (t task) client() sched.Client {
	return sched.Client{Scheduler: t.Job.Scheduler, Environ: os.Environ(), Timeout: min(10*time.Second, t.Options.Wait/3)}
}

// withJob adds to what a session says of a job what the scheduler says.
func withJob(to session.Job, j sched.Job) session.Job {
	to.Scheduler, to.Cluster, to.ID = string(j.Scheduler), j.Cluster, j.ID
	to.Name, to.User, to.Account = cmp.Or(j.Name, to.Name), cmp.Or(j.User, to.User), cmp.Or(j.Account, to.Account)
	to.Partition, to.ArrayJob, to.HetJob = cmp.Or(j.Queue, to.Partition), cmp.Or(j.ArrayID, to.ArrayJob), cmp.Or(j.HetID, to.HetJob)
	to.GPUs = cmp.Or(j.GPUs, to.GPUs)
	if j.Restart != nil {
		to.Restart = *j.Restart
	}
	if j.ArrayTask != nil {
		to.ArrayTask = strconv.Itoa(*j.ArrayTask)
	}
	return to
}

func exitCode(e *sched.Exit) *int {
	switch {
	case e == nil:
		return nil
	case e.Signal != 0:
		return new(128 + e.Signal)
	}
	return &e.Code
}

// watchJob stops a detached process whose job has gone without an epilog. It
// must be gone twice in a row, so that an epilog on its way is not overtaken.
func (t task) watchJob(server *control.Server) {
	for gone := 0; gone < 2; {
		time.Sleep(max(2*t.Options.Ship, time.Second))
		if presence, _ := t.client().Presence(context.Background(), *t.Job); presence == sched.Gone {
			gone++
		} else {
			gone = 0
		}
	}
	t.forget(*t.Job)
	server.Stop(control.Stop{End: record.End{Reason: "its job ended, and no epilog came", Interrupted: true}})
}

// schedulerWatch is the companion that asks the scheduler about the job, its
// steps and the other jobs.
type schedulerWatch struct {
	client sched.Client
	job    sched.Job
	polls  bool // there is no accounting, so that what is not seen now is lost
	steps  []sched.Step
	goneAt map[string]time.Time
	others roster
}

func (w *schedulerWatch) follow(ctx context.Context, l *leader, ready func()) {
	if ready(); l.isSite() {
		l.listJobs(ctx)
	}
	if l.Job == nil {
		return
	}
	w.client, w.job, w.goneAt = l.client(), *l.Job, map[string]time.Time{}
	w.client.CacheDir, w.client.CachePause = filepath.Join(l.Options.Spool, "cache"), 2*time.Second
	if l.Hook != nil {
		w.client.CacheDir = l.Hook.CacheDir
	}
	if job, err := w.client.Describe(ctx, w.job, l.start); err == nil {
		w.job = job
		l.update(func(to *session.Job) { *to = w.facts(l, *to) })
	}
	accounting, err := w.client.Accounting(ctx)
	w.polls = err == nil && !accounting
	for wait := time.Second; w.polls && pause(ctx, wait); wait = min(2*wait, time.Minute) {
		if known := len(w.steps); w.pollSteps(ctx) > known {
			l.update(func(to *session.Job) { to.Steps = w.sessionSteps() })
		}
		if listing, err := w.client.Running(ctx); err == nil {
			w.others.addListing(listing, w.job)
		}
	}
}

// facts keeps the restart count that the run began with: the scheduler raises
// it as soon as the job is requeued.
func (w *schedulerWatch) facts(l *leader, to session.Job) session.Job {
	job := w.job
	job.Restart = cmp.Or(l.Job.Restart, job.Restart)
	return withJob(to, job)
}

// pollSteps brings the steps up to date, and counts them.
func (w *schedulerWatch) pollSteps(ctx context.Context) int {
	asked := time.Now()
	steps, err := w.client.Steps(ctx, w.job, w.steps)
	if err != nil {
		return len(w.steps)
	}
	w.steps = steps
	for _, step := range steps {
		if _, noted := w.goneAt[step.ID]; !noted && step.End.IsZero() && step.Seen.Before(asked.Add(-time.Second)) {
			w.goneAt[step.ID] = asked.UTC()
		}
	}
	return len(steps)
}

func (w *schedulerWatch) conclude(ctx context.Context, l *leader) {
	if l.Job == nil {
		return
	}
	listing, err := w.client.During(ctx, l.start, l.end)
	if err != nil {
		l.note("scheduler", fmt.Sprintf("The scheduler did not answer, so that the job's steps and the jobs beside it may be missing: %v.", err))
	} else {
		w.others.addListing(listing, w.job)
		w.pollSteps(ctx)
	}
	if err == nil && l.Hook != nil {
		w.job, _ = w.client.Outcome(ctx, w.job)
	}
	if l.Options.SiteSession != "" {
		w.others.addSite(l.Options.SiteSession, w.job, l.start, l.end)
	}
	if len(w.others.jobs) > 0 && l.private(ctx, w.client) {
		w.others.anonymize()
	}
	l.update(func(to *session.Job) {
		*to = w.facts(l, *to)
		to.Others, to.Steps = w.others.jobs, w.sessionSteps()
		if l.Hook != nil {
			to.ExitCode = cmp.Or(to.ExitCode, exitCode(w.job.Exit))
		}
	})
}

func (w *schedulerWatch) sessionSteps() []session.Step {
	var steps []session.Step
	for _, s := range w.steps {
		steps = append(steps, session.Step{ID: s.ID, Name: s.Name, Start: s.Start.UTC(), End: cmp.Or(s.End, w.goneAt[s.ID]).UTC(), EndIsBound: s.End.IsZero()})
	}
	return slices.Clip(steps)
}

// private reports whether other jobs' identities are to be removed. What a user
// may ask the scheduler, that user may keep.
func (t task) private(ctx context.Context, client sched.Client) bool {
	if t.Options.Private != Auto || t.Hook == nil && !t.isSite() {
		return t.Options.Private == On
	}
	private, _ := client.Private(ctx) // true if there is no answer
	return private
}
