package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report"
)

func mergeCommand() command {
	return command{name: "merge", arguments: "SESSION", summary: "write a session's aggregates and reports", help: `
Writes the host aggregates that are missing or stale, the session aggregate, the
totals and the reports into the session. It can be run again, and gives the same
bytes. "run" and the hooks do this by themselves.

Examples:
  ibprof merge run1
  ibprof merge 4711 --rebuild`,
		bind: func(flags *pflag.FlagSet) action {
			rebuild := flags.Bool("rebuild", false, "derive every host aggregate again from the raw samples")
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
				o := report.Options{Refresh: session.IfStale, Progress: in.progress()}
				if *rebuild {
					o.Refresh = session.Always
				}
				return mergeAndStore(ctx, in, s, o)
			}
		}}
}

func mergeAndStore(ctx context.Context, in *invocation, s *session.Session, o report.Options) error {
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
