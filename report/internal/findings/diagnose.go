package findings

import "github.com/ibprof/ibprof/report/internal/merge"

// Examiner gathers, host by host, the little that the rules need of each.
type Examiner struct{ limits Thresholds }

// NewExaminer returns a visitor for one merge.
func NewExaminer(t Thresholds) *Examiner { return &Examiner{t} }

// Visit implements merge.Visitor.
func (*Examiner) Visit(*merge.Result, int, merge.Series) {}

// Diagnose applies the rules to the merged result.
func (*Examiner) Diagnose(*merge.Result) Diagnosis { return Diagnosis{} }
