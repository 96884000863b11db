package report

import (
	"fmt"
	"io"

	"github.com/ibprof/ibprof/report/internal/compare"
	"github.com/ibprof/ibprof/report/internal/html"
)

// Compare writes two runs side by side, the greatest difference first. Changes
// are those of b against a.
func Compare(w io.Writer, a, b *Report, format Format) error {
	c := compare.Runs(compare.Run{Result: a.result, Diagnosis: a.diagnosis}, compare.Run{Result: b.result, Diagnosis: b.diagnosis})
	var err error
	switch format {
	case Text:
		_, err = io.WriteString(w, c.Page().Text())
	case Markdown:
		_, err = io.WriteString(w, c.Page().Markdown())
	case JSON:
		err = c.WriteJSON(w)
	case HTML:
		err = html.WriteComparison(w, c)
	default:
		err = fmt.Errorf("there is no format %q of a comparison", format)
	}
	return err
}
