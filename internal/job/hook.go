package job

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/sched"
)

// hookTask is what a task has besides if hooks record the job.
type hookTask struct {
	Access     session.Access
	Shipper    *capture.Account
	MinRuntime time.Duration
	CacheDir   string
	// Unmerged leaves the merge to "ibprof finish".
	Unmerged bool
	// Profiled is false for a job that is only noted as being on the node.
	Profiled bool
}

// Hook is one call from a scheduler.
type Hook struct {
	// Settings gives the options and the site's policy; with an error, as far as
	// they could be read.
	Settings func() (Options, Site, error)
	// Event reads what has happened, given this node's host name.
	Event func(hostname string) (sched.Event, error)
}

// Run handles the call. It returns by the site's deadline whatever happens, and
// tells only the log what went wrong.
func (h Hook) Run() {
	began := time.Now()
	var log atomic.Pointer[slog.Logger]
	log.Store(newLog(""))
	deadline := time.NewTimer(DefaultSite().Deadline)
	ended := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				ended <- fmt.Errorf("a fault in ibprof: %v", cause)
			}
		}()
		o, site, settingsErr := h.Settings()
		deadline.Reset(site.Deadline - time.Since(began))
		event, err := h.Event(hostname())
		log.Store(newLog(o.LogFile).With("job", event.Job.ID))
		if err == nil {
			err = handle(event, o, site, settingsErr)
		} else {
			err = errors.Join(settingsErr, err)
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		if err != nil {
			log.Load().Warn(err.Error())
		}
	case <-deadline.C:
		log.Load().Warn("the hook gave up at its deadline")
	}
}

// handle does what the event asks for. With broken settings no job is profiled,
// since it might be one that is not to be, but recordings are still stopped.
func handle(event sched.Event, o Options, site Site, settingsErr error) (err error) {
	job := event.Job
	o.Host, o.Duration = cmp.Or(o.Host, job.Node), 0
	if o.Spool, err = o.OpenSpool(); err != nil {
		return errors.Join(settingsErr, err)
	}
	t := task{Options: o, Job: &job, Key: jobKey(job), Hook: &hookTask{}}
	if event.Phase == sched.End {
		return errors.Join(settingsErr, t.endJob(site.Deadline))
	}
	if err = settingsErr; err == nil && site.selects(job) {
		err = t.prepare(site)
	}
	if err != nil {
		err = fmt.Errorf("not profiled: %w", err)
	}
	return errors.Join(err, t.beginJob(site.Deadline))
}

// prepare makes the task one that profiles its job.
func (t *task) prepare(site Site) (err error) {
	j := *t.Job
	cluster := filepath.Join(site.Root, j.Cluster)
	t.Options.Output = filepath.Join(cluster, strconv.FormatUint(j.Number()/1000, 10), j.RunName())
	id := j.Cluster + "-" + j.RunName()
	// Ids come again after a cold start, and must not let a job into another's
	// session. Only Slurm tells every node the same list of nodes.
	run := id + "-" + j.User
	if j.Scheduler == sched.Slurm {
		run += "-" + digest(sched.CompressHosts(j.Nodes))
	}
	t.Manifest = session.Manifest{ID: id, Run: run, Created: time.Now().UTC(), Job: withJob(session.Job{Nodes: j.Nodes, Hooks: true}, j)}
	hook := &hookTask{MinRuntime: site.MinRuntime, Unmerged: !site.Merge, Profiled: true}
	if hook.Access, hook.Shipper, err = site.Accounts(j); err != nil {
		return err
	}
	if hook.CacheDir, err = filepath.Abs(filepath.Join(cluster, ".cache")); err != nil {
		return err
	}
	t.Hook = hook
	return t.Options.absolute()
}

func (t task) beginJob(patience time.Duration) error {
	if earlier, found := resident(t.residentFile(*t.Job)); found && earlier.Hook.Profiled {
		if earlier.Options.Output == t.Options.Output && control.Tell(t.Options.Spool, t.key(), control.Request{}) {
			return nil // a second start
		}
		// An earlier run of the job, whose epilog never came or is still at work.
		stop := control.Request{Stop: &control.Stop{End: record.End{Reason: "its job began again, and no epilog came", Interrupted: true}}}
		for _, key := range []string{t.key(), t.key() + leaderSuffix} {
			control.Tell(t.Options.Spool, key, stop)
			control.Unlink(t.Options.Spool, key)
		}
	}
	err := t.arrive()
	if !t.Hook.Profiled {
		return err
	}
	sampler, spawnErr := spawn(roleSample, t)
	if spawnErr != nil {
		return errors.Join(err, spawnErr)
	}
	defer sampler.Close()
	if status := sampler.Await(control.Baseline, patience); status.Phase == 0 {
		err = errors.Join(err, errors.New(status.Error)) // other failures the sampler has logged
	}
	if t.Job.Leader {
		err = errors.Join(err, t.startLeader(patience))
	}
	return err
}

// startLeader waits only until the leader listens, so that the epilog of even
// the shortest job finds it.
func (t task) startLeader(patience time.Duration) error {
	leader, err := spawn(roleLead, t)
	if err == nil {
		leader.Await(control.Listening, patience)
		leader.Close()
	}
	return err
}

func (t task) endJob(patience time.Duration) (err error) {
	begun, found := resident(t.residentFile(*t.Job))
	defer t.forget(*t.Job)
	stop := control.Request{Stop: &control.Stop{End: record.End{Reason: "its job ended"}, ExitCode: exitCode(t.Job.Exit)}}
	if sampler, dialErr := control.Dial(t.Options.Spool, t.key()); dialErr == nil {
		defer sampler.Close()
		sampler.Send(stop)
		err = errorOf(sampler.Await(control.Stopped, patience).Error)
	} else if found && begun.Hook.Profiled {
		err = errors.Join(errors.New("its recorder had ended before the job"), t.detach(roleRecover, nil))
	}
	if !control.Tell(t.Options.Spool, t.key()+leaderSuffix, stop) && found && begun.Hook.Profiled && begun.Job.Leader {
		err = errors.Join(err, begun.detach(roleLead, &stop))
	}
	// The keys are free for a rerun of the job, however long these two still work.
	control.Unlink(t.Options.Spool, t.key())
	control.Unlink(t.Options.Spool, t.key()+leaderSuffix)
	return err
}

// detach starts a helper and does not wait for it.
func (t task) detach(name string, first *control.Request) error {
	helper, err := spawn(name, t)
	if err != nil {
		return err
	}
	if first != nil {
		helper.Send(*first)
	}
	helper.Close()
	return nil
}
