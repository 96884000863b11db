package session

import (
	"strings"

	"github.com/ibprof/ibprof/internal/atomicfile"
)

// The names at the top of a session folder. Tables are named without their extension.
const (
	ManifestFile = "manifest.json"
	jobFile      = "job.json"
	hostsDir     = "hosts"
	FabricDir    = "fabric"
	LustreDir    = "lustre"

	SessionTable = "session"
	TotalsTable  = "totals"
	SummaryFile  = "summary.json"
	TextReport   = "report.txt"
	JSONReport   = "report.json"
	HTMLReport   = "report.html"
)

// Owns reports whether a name at the top of a folder is one that a session uses.
func Owns(name string) bool {
	switch name {
	case ManifestFile, jobFile, hostsDir, FabricDir, LustreDir, SummaryFile, TextReport, JSONReport, HTMLReport,
		SessionTable + ".parquet", SessionTable + ".csv", TotalsTable + ".parquet", TotalsTable + ".csv":
		return true
	}
	return strings.HasPrefix(name, atomicfile.TempPrefix)
}
