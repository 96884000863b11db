package summary

import (
	"github.com/ibprof/ibprof/report/internal/merge"
	"github.com/ibprof/ibprof/report/internal/page"
)

func lustreSection(*merge.Result) page.Section { return page.Section{} }
