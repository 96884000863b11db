package page

import (
	"strings"

	"golang.org/x/text/width"

	"github.com/ibprof/ibprof/internal/plaintext"
)

const (
	// Width is the most columns that a line of text takes.
	Width  = 80
	indent = "  "
	// leastColumn is as far as a column is shortened.
	leastColumn = 8
)

// Text gives the page for a terminal.
func (p Page) Text() string {
	var out strings.Builder
	wrap(&out, p.Title, "", indent)
	for _, s := range p.Sections {
		if len(s.Blocks) > 0 && s.Heading != "" {
			out.WriteByte('\n')
			wrap(&out, s.Heading, "", "")
		}
		for _, b := range s.Blocks {
			b.text(&out)
		}
	}
	return out.String()
}

func (p Paragraph) text(out *strings.Builder) { wrap(out, string(p), indent, indent) }
func (i Item) text(out *strings.Builder)      { wrap(out, string(i), indent+"- ", indent+"  ") }

// columns is the room that text takes on a terminal.
func columns(s string) int {
	n := 0
	for _, r := range s {
		if n++; r > 0x1000 {
			if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
				n++
			}
		}
	}
	return n
}

// cut splits s after at most n columns.
func cut(s string, n int) (head, rest string) {
	for i, r := range s {
		if n -= columns(string(r)); n < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

func wrap(out *strings.Builder, text, first, later string) {
	line, empty := first, true
	for word := range strings.SplitSeq(plaintext.Terminal(text), " ") {
		if !empty && columns(line)+1+columns(word) <= Width {
			line += " " + word
			continue
		}
		for word != "" {
			if !empty {
				out.WriteString(line + "\n")
				line = later
			}
			var head string
			head, word = cut(word, Width-columns(line))
			line, empty = line+head, false
		}
	}
	out.WriteString(strings.TrimRight(line, " ") + "\n")
}

// Shorten puts an ellipsis in the middle of text that takes more than n
// columns, since names tend to differ at their ends.
func Shorten(s string, n int) string {
	if columns(s) <= n {
		return s
	}
	head, _ := cut(s, (n-1)/2)
	_, tail := cut(s, columns(s)-(n-1-columns(head)))
	for columns(head)+1+columns(tail) > n {
		tail = string([]rune(tail)[1:])
	}
	return head + "…" + tail
}

func (t Table) text(out *strings.Builder) {
	rows := t.Rows
	if t.Header != nil {
		rows = append([][]string{t.Header}, rows...)
	}
	widths := t.fit(rows)
	for _, row := range rows {
		line := ""
		for c, cell := range row {
			cell = Shorten(plaintext.Terminal(cell), widths[c])
			if pad := strings.Repeat(" ", widths[c]-columns(cell)); t.Align[c] == 'r' {
				line += indent + pad + cell
			} else {
				line += indent + cell + pad
			}
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

// fit gives the columns' widths. It takes what is too much from the left-aligned
// columns, which hold names and never numbers, beginning with the first.
func (t Table) fit(rows [][]string) []int {
	widths := make([]int, len(t.Align))
	for _, row := range rows {
		for c, cell := range row {
			widths[c] = max(widths[c], columns(plaintext.Terminal(cell)))
		}
	}
	excess := -Width
	for _, w := range widths {
		excess += len(indent) + w
	}
	for c := range widths {
		if taken := min(excess, widths[c]-leastColumn); taken > 0 && t.Align[c] == 'l' {
			widths[c], excess = widths[c]-taken, excess-taken
		}
	}
	return widths
}
