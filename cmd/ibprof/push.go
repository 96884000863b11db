package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/internal/exporter"
	"github.com/ibprof/ibprof/internal/gateway"
	"github.com/ibprof/ibprof/internal/job"
	"github.com/ibprof/ibprof/internal/settings"
	"github.com/ibprof/ibprof/internal/units"
)

func pushCommand() command {
	return command{name: "push", summary: "push metrics to a Pushgateway, or prune it", help: `
Pushes the chosen views once, or with --every until Ctrl+C or SIGTERM, when it
deletes its group. --prune pushes nothing, and deletes ibprof's own old groups.

Examples:
  ibprof push --pushgateway http://gateway:9091 --collect slurm --every 30s
  ibprof push --pushgateway http://gateway:9091 --prune 7d`,
		bind: func(flags *pflag.FlagSet) action {
			var to gateway.Options
			var every, age time.Duration
			var host string
			bindGateway(flags, &to)
			flags.Var(settings.Duration(&every, 10*time.Millisecond), "every", "push again and again, this far apart")
			flags.Var(settings.Duration(&age, time.Nanosecond), "prune", "delete ibprof's groups that have had no push for this long")
			settings.Scope(flags, "prune")
			flags.Var(settings.Checked(&host, "name", job.CheckHost), "host", "the instance label (default: the host name)")
			views := bindViews(flags)
			return func(ctx context.Context, in *invocation) error {
				if err := in.expect(0, 0); err != nil {
					return err
				}
				if to.URL == "" {
					return usagef("give --pushgateway URL")
				}
				client, err := gateway.New(to)
				if err != nil {
					return usageError{err}
				}
				if age > 0 {
					return pruneGateway(ctx, in, client, age)
				}
				return pushViews(ctx, in, client, views, host, every)
			}
		}}
}

// bindGateway declares the flags that name a Pushgateway.
func bindGateway(flags *pflag.FlagSet, o *gateway.Options) {
	flags.StringVar(&o.URL, "pushgateway", "", "the Pushgateway's `URL`")
	flags.StringVar(&o.User, "pushgateway-user", "", "the `user` for the gateway's basic auth")
	flags.StringVar(&o.PasswordFile, "pushgateway-password-file", "", "the `file` with that user's password")
	flags.StringVar(&o.CAFile, "pushgateway-ca-file", "", "the `file` of certificates to trust for the gateway (default: the system's)")
	flags.StringVar(&o.CertFile, "pushgateway-cert-file", "", "the `file` with a client certificate for the gateway")
	flags.StringVar(&o.KeyFile, "pushgateway-key-file", "", "the `file` with that certificate's key")
	flags.Var(settings.Duration(&o.Timeout, time.Millisecond), "pushgateway-timeout", "how long a request to the gateway may take (default 10s)")
}

func pushViews(ctx context.Context, in *invocation, client *gateway.Client, v *views, host string, every time.Duration) (err error) {
	if host == "" {
		if host, err = os.Hostname(); err != nil {
			return fmt.Errorf("%w; give --host", err)
		}
	}
	// The views are in the key, so that two pushers on a host keep apart.
	group := gateway.Group{"instance": host, "views": strings.Join(v.list(), ",")}
	return v.with(ctx, in, every == 0, func(ctx context.Context, e *exporter.Exporter) error {
		if every == 0 {
			return e.Push(ctx, client, group)
		}
		e.PushEvery(ctx, client, group, every)
		return nil
	})
}

func pruneGateway(ctx context.Context, in *invocation, client *gateway.Client, age time.Duration) error {
	deleted, err := client.Prune(ctx, time.Now().Add(-age))
	for _, group := range deleted {
		fmt.Fprintln(in.stdout, "deleted", group)
	}
	if err == nil || len(deleted) > 0 {
		in.say("deleted %s", units.Plural(len(deleted), "group"))
	}
	return err
}
