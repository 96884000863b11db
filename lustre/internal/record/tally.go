package record

import (
	"fmt"
	"log/slog"
	"slices"
)

// Tally counts what an input gave.
type Tally struct {
	Records  int64     // records read, without gap markers
	Skipped  int64     // bad records
	Problems []Problem // one for each kind of bad record
}

// Problem is one kind of bad record. It never quotes the input, which may hold a password.
type Problem struct {
	Reason string
	First  string // where it first occurred: "file:line"
	Count  int64
}

func (p Problem) String() string {
	return fmt.Sprintf("%s: %s (%d skipped)", p.First, p.Reason, p.Count)
}

// Skip counts a bad record in t and logs the first of each kind. Reasons must
// come from a fixed set.
func Skip(t *Tally, log *slog.Logger, source string, line int, reason string) {
	t.Skipped++
	if i := slices.IndexFunc(t.Problems, func(p Problem) bool { return p.Reason == reason }); i >= 0 {
		t.Problems[i].Count++
		return
	}
	where := fmt.Sprintf("%s:%d", source, line)
	t.Problems = append(t.Problems, Problem{Reason: reason, First: where, Count: 1})
	if log != nil {
		log.Warn("skipping a bad record; more of this kind are only counted", "at", where, "reason", reason)
	}
}
