package main

import (
	"cmp"
	"context"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/settings"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report"
	"github.com/ibprof/ibprof/sched"
)

func mergeCommand() command {
	return command{name: "merge", arguments: "SESSION", summary: "write a session's aggregates and reports", help: `
Writes the host aggregates that are missing or stale, the session aggregate, the
totals and the reports into the session. It can be run again, and gives the same
bytes. "run" and the hooks do this by themselves.

Under srun, the tasks divide the hosts among them, and the first to finish
merges the session when all are done.

Examples:
  ibprof merge run1
  ibprof merge 4711 --rebuild
  srun --nodes 16 ibprof merge 4711 --rebuild`,
		bind: func(flags *pflag.FlagSet) action {
			rebuild := flags.Bool("rebuild", false, "derive every host aggregate again from the raw samples")
			patience := time.Minute
			flags.Var(settings.Duration(&patience, time.Second), "wait", "under srun, how long to wait for another task before doing its share")
			o := report.Options{Refresh: session.IfStale}
			bindThresholds(flags, &o.Thresholds)
			sessions := bindFinder(flags)
			return func(ctx context.Context, in *invocation) error {
				if err := in.expect(1, 1); err != nil {
					return err
				}
				s, err := sessions.open(in, 0)
				if err != nil {
					return err
				}
				defer s.Close()
				if o.Progress = in.progress(); *rebuild {
					o.Refresh = session.Always
				}
				if share, divided := srunShare(in.environ); divided {
					share.Refresh, share.Patience = o.Refresh, patience
					return mergeShare(ctx, in, s, share, o)
				}
				return mergeAndStore(ctx, in, s, o)
			}
		}}
}

// srunShare reports whether this is one of several tasks of a Slurm step.
func srunShare(environ []string) (report.Share, bool) {
	get := func(name string) string { return settings.Getenv(environ, name) }
	rank, _ := sched.CurrentRank(environ)
	tasks, _ := strconv.Atoi(get("SLURM_STEP_NUM_TASKS"))
	if rank.Launcher != "srun" || rank.Global == nil || tasks < 2 || *rank.Global >= tasks {
		return report.Share{}, false
	}
	run := get("SLURM_JOB_ID") + "." + cmp.Or(get("SLURM_RESTART_COUNT"), "0") + "." + rank.Step
	return report.Share{Run: run, Task: *rank.Global, Tasks: tasks}, true
}

func mergeShare(ctx context.Context, in *invocation, s *session.Session, share report.Share, o report.Options) error {
	done, err := share.Do(ctx, s)
	if err != nil {
		return err
	}
	if done.TakenOver > 0 {
		in.say("%s did not finish in time, and task %d took over", units.Plural(done.TakenOver, "task"), share.Task)
	}
	if in.say("task %d of %d did %s", share.Task, share.Tasks, units.Plural(done.Hosts, "host")); !done.Leads {
		return nil
	}
	o.Refresh = session.IfStale
	return mergeAndStore(ctx, in, s, o)
}

func mergeAndStore(ctx context.Context, in *invocation, s *session.Session, o report.Options) error {
	defer limitGarbage(in.environ)()
	merged, err := report.Merge(ctx, s, o)
	if err == nil {
		err = merged.Store()
	}
	if err == nil {
		summary := merged.Summary()
		in.say("merged %s in %s (%s)", units.Plural(len(summary.Nodes), "host"), s.Dir(), summary.State)
	}
	return err
}

// limitGarbage collects sooner as a merge's result grows, until stop is called.
// Left alone, Go lets as much garbage gather as there is live data, which for
// thousands of hosts doubles the memory.
func limitGarbage(environ []string) (stop func()) {
	if settings.Getenv(environ, "GOGC") != "" {
		return func() {}
	}
	const garbageBytes, leastPercent, usualPercent = 32 << 20, 25, 100
	done := make(chan struct{})
	go func() {
		defer debug.SetGCPercent(usualPercent)
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for percent, tick := usualPercent, time.Tick(100*time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			metrics.Read(live)
			if next := int(min(max(100*garbageBytes/(live[0].Value.Uint64()+1), leastPercent), usualPercent)); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
	return func() { close(done) }
}
