package jsonreport

import "github.com/ibprof/ibprof/report/internal/merge"

type fabricInfo struct{}

func fabricOf(*merge.Result) *fabricInfo { return nil }
