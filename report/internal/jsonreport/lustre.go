package jsonreport

import "github.com/ibprof/ibprof/report/internal/merge"

type lustreInfo struct{}

func lustreOf(*merge.Result) *lustreInfo { return nil }
