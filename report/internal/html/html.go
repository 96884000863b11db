// Package html is the report as one page that opens offline.
package html

import (
	"errors"
	"io"

	"github.com/ibprof/ibprof/report/internal/findings"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// Charts gathers, host by host, the little that the page draws of each.
type Charts struct{}

// Visit implements merge.Visitor.
func (*Charts) Visit(*merge.Result, int, merge.Series) {}

// Write writes the page.
func Write(io.Writer, *merge.Result, findings.Diagnosis, *Charts) error {
	return errors.ErrUnsupported
}
