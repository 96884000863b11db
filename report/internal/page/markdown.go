package page

import (
	"strings"

	"github.com/ibprof/ibprof/internal/plaintext"
)

// Markdown gives the page for a ticket or a wiki.
func (p Page) Markdown() string {
	var out strings.Builder
	out.WriteString("# " + escape(p.Title) + "\n")
	for _, s := range p.Sections {
		if len(s.Blocks) > 0 && s.Heading != "" {
			out.WriteString("\n## " + escape(s.Heading) + "\n")
		}
		inList := false
		for _, b := range s.Blocks {
			_, isItem := b.(Item)
			if !isItem || !inList {
				out.WriteByte('\n')
			}
			b.markdown(&out)
			inList = isItem
		}
	}
	return out.String()
}

// escape keeps text from being markup. An underscore within a word is none.
func escape(s string) string {
	var out strings.Builder
	s = plaintext.Terminal(s)
	inWord := func(i int) bool {
		return i >= 0 && i < len(s) && (s[i]|0x20 >= 'a' && s[i]|0x20 <= 'z' || s[i] >= '0' && s[i] <= '9')
	}
	for i, r := range s {
		if strings.ContainsRune("\\`*[]<>|&#~$!", r) || r == '_' && (!inWord(i-1) || !inWord(i+1)) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

func (p Paragraph) markdown(out *strings.Builder) { out.WriteString(escape(string(p)) + "\n") }
func (i Item) markdown(out *strings.Builder)      { out.WriteString("- " + escape(string(i)) + "\n") }

func (t Table) markdown(out *strings.Builder) {
	row := func(cells []string) {
		for c := range t.Align {
			out.WriteString("| ")
			if c < len(cells) {
				out.WriteString(escape(cells[c]) + " ")
			}
		}
		out.WriteString("|\n")
	}
	row(t.Header)
	out.WriteString(strings.NewReplacer("l", "|---", "r", "|--:").Replace(t.Align) + "|\n")
	for _, cells := range t.Rows {
		row(cells)
	}
}
