package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/internal/exporter"
)

func metricsCommand() command {
	return command{name: "metrics", summary: "print Prometheus metrics once", help: `
Prints the present state of this node's ports, the fabric, the scheduler or
Lustre's servers. --output replaces a file at once, for node_exporter's textfile
collector. If a collector fails, the rest is still written, and the status is 1.

Examples:
  ibprof metrics
  ibprof metrics --collect slurm --gpus-acct --output textfiles/slurm.prom`,
		bind: func(flags *pflag.FlagSet) action {
			output, views := bindOutputFile(flags), bindViews(flags)
			return func(ctx context.Context, in *invocation) error {
				if err := in.expect(0, 0); err != nil {
					return err
				}
				return views.with(ctx, in, true, func(ctx context.Context, e *exporter.Exporter) error {
					page, failures := e.Gather(ctx)
					return errors.Join(failures, in.writeOutput(*output, page.Write))
				})
			}
		}}
}
