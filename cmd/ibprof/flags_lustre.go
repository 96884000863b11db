package main

import (
	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/internal/job"
)

func bindLustreRecording(*pflag.FlagSet, *job.LustreOptions) {}
