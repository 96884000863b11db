package report

import (
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/report/internal/findings"
)

// Thresholds say when a rule speaks, and which ports serve storage. The zero
// value is the defaults.
type Thresholds = findings.Thresholds

// FindingCodes lists the codes that findings can have.
func FindingCodes() []string { return findings.Codes() }

// Findings gives the code, severity and subjects of each finding, gravest first.
func (r *Report) Findings() []session.Finding {
	var all []session.Finding
	for _, f := range r.diagnosis.Findings {
		all = append(all, session.Finding{Code: f.Code, Severity: string(f.Severity), Subjects: f.Subjects})
	}
	return all
}
