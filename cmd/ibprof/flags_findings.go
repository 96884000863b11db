package main

import (
	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/report"
)

// bindThresholds declares the flags that steer the findings.
func bindThresholds(*pflag.FlagSet, *report.Thresholds) {}
