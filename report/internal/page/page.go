// Package page lays out a document of paragraphs and tables, as 80 columns of
// text or as Markdown. Whatever is put into it stays text in both.
package page

import (
	"math"
	"strings"
)

// Page is a titled run of sections.
type Page struct {
	Title    string
	Sections []Section
}

// Section is blocks under a heading, which may be empty.
type Section struct {
	Heading string
	Blocks  []Block
}

// Block is a Paragraph, an Item or a Table.
type Block interface {
	text(out *strings.Builder)
	markdown(out *strings.Builder)
}

// Paragraph is running text.
type Paragraph string

// Item is one entry of a list.
type Item string

// Table is rows under a header. Align has a letter for each column, l or r.
// The first column is shortened if the table is too wide.
type Table struct {
	Header []string
	Align  string
	Rows   [][]string
}

// Add appends blocks, but no empty paragraph and no table without rows.
func (s *Section) Add(blocks ...Block) {
	for _, b := range blocks {
		if t, isTable := b.(Table); isTable && len(t.Rows) == 0 {
			continue
		}
		if p, isParagraph := b.(Paragraph); !isParagraph || p != "" {
			s.Blocks = append(s.Blocks, b)
		}
	}
}

// Sparkline draws n values, from zero to their greatest, in at most width
// characters. A character shows the greatest value that it stands for, so no
// spike is lost. Where nothing is known it is a dot, and where all is zero a
// low line.
func Sparkline(n, width int, value func(i int) (float64, bool)) string {
	cells := make([]float64, min(n, width))
	top := 0.0
	for c := range cells {
		cells[c] = -1
		for i := c * n / len(cells); i < (c+1)*n/len(cells); i++ {
			if v, known := value(i); known {
				cells[c], top = max(cells[c], v), max(top, v)
			}
		}
	}
	bars := []rune("▁▂▃▄▅▆▇█")
	var out strings.Builder
	for _, v := range cells {
		switch {
		case v < 0:
			out.WriteRune('·')
		case v == 0:
			out.WriteRune('_')
		default:
			out.WriteRune(bars[int(math.Round(v/top*float64(len(bars)-1)))])
		}
	}
	return out.String()
}
