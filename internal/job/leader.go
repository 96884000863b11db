package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/trust"
)

// leaderSuffix turns a sampler's key into its leader's.
const leaderSuffix = ".lead"

// companion records something that belongs to the whole job, in the leader. It
// reports trouble through leader.note; none is ever fatal to the session.
type companion interface {
	// follow records while the job runs. It calls ready once it has its starting
	// point, and when ctx ends, takes its last reading and returns.
	follow(ctx context.Context, l *leader, ready func())
	// conclude is called once the hosts have finished, before the merge.
	conclude(ctx context.Context, l *leader)
}

// leader is the process on a job's first node that adds what belongs to the
// whole job, and in the end merges the session. Nothing depends on it.
type leader struct {
	task
	session *session.Session
	log     *slog.Logger
	// start and end bound the job; end is set before the companions' context ends.
	start, end time.Time
	companions []companion
	// postscript follows the summary page, and is not stored.
	postscript string
	// afterwards is done once whoever waits for the leader has been answered.
	afterwards []func()

	mu  sync.Mutex
	job session.Job
}

func (t task) lead(server *control.Server) error {
	l := &leader{}
	summary, err := t.leadJob(server, l)
	server.Unlisten()
	server.Publish(control.Status{Phase: control.Done, Output: t.Options.Output, Summary: summary, Error: textOf(err), Busy: errors.Is(err, control.ErrBusy)})
	for _, chore := range l.afterwards {
		chore()
	}
	return err
}

func (t task) leadJob(server *control.Server, l *leader) (summary string, err error) {
	if t.Options.Spool, err = t.Options.OpenSpool(); err != nil {
		return "", err
	}
	if err := server.Listen(t.Options.Spool, t.key()+leaderSuffix, -1); err != nil {
		return "", err
	}
	_ = os.Chdir(t.Options.Spool) // for a library that wants a scratch folder
	server.Publish(control.Status{Phase: control.Listening, Output: t.Options.Output})
	plan := t.plan()
	if a := plan.Shipper; a != nil {
		// The real ids stay root's, for the scheduler's commands: where jobs are
		// private, the service account would be told nothing.
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setegid(int(a.GID)), syscall.Seteuid(int(a.UID))); err != nil {
			return "", fmt.Errorf("become the service account: %w", err)
		}
	}
	if t.isSite() && t.Options.Duration > 0 {
		time.AfterFunc(t.Options.Duration, func() { server.Stop(control.Stop{}) })
	} else if !t.Held && !t.isSite() {
		go t.endWithSampler(server)
	}
	*l = leader{task: t, log: t.log(), start: t.Manifest.Created, job: t.Manifest.Job}
	if l.session, err = session.Join(plan.Output, plan.Manifest, plan.Access); err != nil {
		return "", err
	}
	defer l.session.Close()
	l.vetCache()
	if t.isSite() {
		l.job, _ = l.session.Job()
		l.job.Notes = nil
		l.accompany(server)
		return "", nil
	}
	first, err := l.session.ClaimJob(l.job)
	if !first && t.Hook != nil {
		// An earlier leader has died. What it found out still holds, and if it had
		// finished, this is a second stop, or a rerun that cannot be told from the first.
		if l.job, err = l.session.Job(); l.job.Over {
			return "", nil
		}
		first = true
	}
	if err != nil {
		l.log.Warn(err.Error())
	}
	if first {
		l.accompany(server)
	} else {
		server.Publish(control.Status{Phase: control.Baseline})
		<-server.Stops
	}
	return l.finish()
}

// vetCache gives up a shared cache that a user could redirect, since the
// packages that keep one follow links.
func (l *leader) vetCache() {
	if l.Hook == nil {
		return
	}
	if dir, err := trust.OpenDir(l.Hook.CacheDir, 0o700); err != nil {
		l.log.Warn("no cache is shared with other jobs", "cause", err)
		l.Hook = new(*l.Hook)
		l.Hook.CacheDir = ""
	} else {
		dir.Close()
	}
}

// endWithSampler ends a detached leader whose job is gone, or if there is no
// job, whose sampler has ended.
func (t task) endWithSampler(server *control.Server) {
	if t.Job != nil {
		t.watchJob(server)
		return
	}
	if sampler, err := control.Dial(t.Options.Spool, t.key()); err == nil {
		sampler.Await(control.Done, 100*365*24*time.Hour)
	}
	server.Stop(control.Stop{})
}

// accompany runs the companions until the job ends, and waits for its hosts.
func (l *leader) accompany(server *control.Server) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	l.companions = l.Options.companions()
	var ready, ended sync.WaitGroup
	for _, c := range l.companions {
		ready.Add(1)
		done := sync.OnceFunc(ready.Done)
		ended.Go(func() {
			defer done()
			l.guard(func() { c.follow(ctx, l, done) })
		})
	}
	go func() {
		ready.Wait()
		status := control.Status{Phase: control.Baseline, Output: l.Options.Output}
		l.mu.Lock()
		for _, note := range l.job.Notes {
			status.Messages = append(status.Messages, note.Text)
		}
		l.mu.Unlock()
		server.Publish(status)
	}()
	stop := <-server.Stops
	l.end = time.Now()
	cancel()
	ended.Wait()
	l.update(func(job *session.Job) { job.ExitCode = cmp.Or(stop.ExitCode, job.ExitCode) })
	l.awaitHosts(stop.Shipped)

	last, cancelLast := context.WithTimeout(context.Background(), l.Options.Wait/2)
	defer cancelLast()
	for _, c := range l.companions {
		ended.Go(func() { l.guard(func() { c.conclude(last, l) }) })
	}
	ended.Wait()
	l.update(func(job *session.Job) { job.Over = len(job.Nodes) > 0 && !l.Ranks })
}

func (l *leader) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			l.note("source-failed", fmt.Sprintf("A source was given up after a fault in ibprof: %v.", cause))
		}
	}()
	work()
}

// update changes what the session says of the job.
func (l *leader) update(change func(*session.Job)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.job)
	if err := l.session.SetJob(l.job); err != nil {
		l.log.Warn(err.Error())
	}
}

// note puts a remark into the report, in place of an earlier one with its code.
func (l *leader) note(code, text string) {
	if l.isSite() {
		l.log.Warn(text)
	}
	l.update(func(job *session.Job) {
		job.Notes = append(slices.DeleteFunc(job.Notes, func(n record.Note) bool { return n.Code == code }), record.Note{Code: code, Text: text})
	})
}
