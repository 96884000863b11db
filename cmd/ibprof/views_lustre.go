package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/internal/exporter"
	"github.com/ibprof/ibprof/internal/exporter/lustreview"
	"github.com/ibprof/ibprof/lustre"
)

// lustreViewFlags name SeaStream's inputs. Any of them may be used together.
type lustreViewFlags struct {
	listen, settings, jobTag string
	files, plugins           []string
	broker                   lustre.RabbitMQ
}

func (f *lustreViewFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "seastream-listen", "", "take SeaStream's OpenTSDB puts at this `address`")
	flags.StringArrayVar(&f.plugins, "seastream-plugin", nil, "run this `command`, split at blanks, and read its records")
	flags.StringArrayVar(&f.files, "seastream-file", nil, "read records from this `file`, or from stdin for -")
	flags.StringVar(&f.settings, "seastream-settings", "", "receive from the RabbitMQ that this plugin's settings `file` names")
	flags.StringVar(&f.broker.URL, "seastream-rabbitmq", "", "receive from this `URL`: amqp[s]://USER@HOST[:PORT][/VHOST]")
	flags.StringVar(&f.broker.Exchange, "seastream-exchange", "", "RabbitMQ's `exchange`")
	flags.StringVar(&f.broker.RoutingKey, "seastream-routing-key", "", "RabbitMQ's routing `key` (default: all)")
	flags.StringVar(&f.broker.PasswordFile, "seastream-password-file", "", "the `file` with RabbitMQ's password")
	flags.StringVar(&f.broker.CAFile, "seastream-ca-file", "", "the `file` of certificates to trust for RabbitMQ")
	flags.StringVar(&f.jobTag, "seastream-job-tag", "", "the `tag` that holds a job's id (default: job_id, jobid or job)")
}

// collector listens for warmup first if the command collects only once.
func (f *lustreViewFlags) collector(ctx context.Context, run *viewRun, warmup time.Duration) (exporter.Collector, error) {
	sources, err := f.sources(run)
	if err != nil {
		return exporter.Collector{}, err
	}
	if len(sources) == 0 {
		return exporter.Collector{}, usagef("--collect lustre needs --seastream-listen, --seastream-rabbitmq, --seastream-settings, --seastream-plugin or --seastream-file")
	}
	o := lustreview.Options{Sources: sources, JobTag: f.jobTag, Log: run.log}
	if run.once {
		o.Warmup = warmup
	}
	c, wait := lustreview.Collector(ctx, o)
	run.cleanups = append([]func(){wait}, run.cleanups...) // before the files close
	return c, nil
}

func (f *lustreViewFlags) sources(run *viewRun) (sources []lustre.Source, err error) {
	for _, path := range f.files {
		if path == "-" {
			sources = append(sources, lustre.File{Name: "stdin", Reader: run.stdin})
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		run.cleanups = append(run.cleanups, func() { file.Close() })
		sources = append(sources, lustre.File{Name: path, Reader: file})
	}
	for _, line := range f.plugins {
		if words := strings.Fields(line); len(words) > 0 {
			sources = append(sources, lustre.Plugin{Command: words})
		}
	}
	if f.broker.URL != "" {
		sources = append(sources, f.broker)
	}
	if f.settings != "" {
		named, err := lustre.ReadPluginSettings(f.settings)
		if err != nil {
			return nil, err
		}
		if named.RabbitMQ == nil {
			return nil, fmt.Errorf(`%s has no "mqhostname"`, f.settings)
		}
		named.RabbitMQ.CAFile = f.broker.CAFile
		sources = append(sources, named.RabbitMQ)
	}
	if f.listen != "" {
		listener, err := lustre.Listen(f.listen)
		if err != nil {
			return nil, err
		}
		sources = append(sources, listener)
	}
	return sources, nil
}
