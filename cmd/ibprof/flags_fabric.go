package main

import (
	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/internal/job"
)

func bindFabricRecording(*pflag.FlagSet, *job.FabricOptions) {}
