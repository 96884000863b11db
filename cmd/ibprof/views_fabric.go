package main

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/exporter"
	"github.com/ibprof/ibprof/internal/exporter/fabricview"
	"github.com/ibprof/ibprof/internal/settings"
)

// fabricViewFlags are spelled as infiniband-exporter spells them.
type fabricViewFlags struct {
	flags   *pflag.FlagSet
	options fabric.Options
	reset   bool
}

func (f *fabricViewFlags) bind(flags *pflag.FlagSet) {
	f.flags, f.options.Reader = flags, fabric.Auto
	flags.StringArrayVar(&f.options.Files, "from-file", nil, "read this `file` of ibqueryerrors's output at each scrape, in place of the fabric")
	flags.StringVar(&f.options.NodeNameMap, "node-name-map", "", "a `file` of GUIDs and their names (default: $NODE_NAME_MAP, or the system's)")
	flags.StringSliceVar(&f.options.Ports, "ca_name", nil, "the local `adapters` through which to read the fabric (default: one on each subnet)")
	flags.Var(settings.Choice(&f.options.Reader, fabric.Auto, fabric.Native, fabric.Diags), "fabric-reader", "`how` to read the fabric: native, diags (infiniband-diags) or auto")
	flags.BoolVar(&f.reset, "can-reset-counter", false, "clear a fabric counter that is full, and log that (default: $CAN_RESET_COUNTER)")
}

func (f *fabricViewFlags) collector(run *viewRun, sysfs string, timeout time.Duration) (exporter.Collector, error) {
	o := f.options
	o.NodeNameMap = cmp.Or(o.NodeNameMap, settings.Getenv(run.environ, "NODE_NAME_MAP"))
	o.Details, o.Sysfs, o.Timeout, o.Log = true, sysfs, timeout, run.log
	// A mistyped path should stop the start, and not fail each scrape.
	for _, path := range append(slices.Clone(o.Files), o.NodeNameMap) {
		if _, err := os.Stat(path); err != nil && path != "" {
			return exporter.Collector{}, err
		}
	}
	sweeper := fabric.NewSweeper(o)
	run.cleanups = append(run.cleanups, sweeper.Close)
	saved := len(o.Files) > 0
	return fabricview.Collector(fabricview.Options{Fabric: sweeper, FromFile: saved, Reset: f.resets(run.environ) && !saved, Log: run.log}), nil
}

// resets takes only a plain yes from the old tool's variable.
func (f *fabricViewFlags) resets(environ []string) bool {
	if f.flags.Changed("can-reset-counter") {
		return f.reset
	}
	word := strings.ToLower(strings.TrimSpace(settings.Getenv(environ, "CAN_RESET_COUNTER")))
	return slices.Contains([]string{"1", "true", "yes", "on"}, word)
}
