package page

import (
	"math"
	"strings"
	"testing"
)

func TestLayouts(t *testing.T) {
	p := Page{Title: "a <b>", Sections: []Section{{Heading: "unused"}, {Heading: "Ports", Blocks: []Block{
		Table{Header: []string{"", "sent"}, Align: "lr", Rows: [][]string{{"mlx5_0|1", "5 B"}, {"\x1b[1m", "1.00 kB"}}},
		Item("_one_"),
	}}}}
	const text = "a <b>\n\nPorts\n               sent\n  mlx5_0|1      5 B\n  \\x1b[1m   1.00 kB\n  - _one_\n"
	const markdown = "# a \\<b\\>\n\n## Ports\n\n|  | sent |\n|---|--:|\n| mlx5_0\\|1 | 5 B |\n| \\\\x1b\\[1m | 1.00 kB |\n\n- \\_one\\_\n"
	if got := p.Text(); got != text {
		t.Errorf("got\n%swant\n%s", got, text)
	}
	if got := p.Markdown(); got != markdown {
		t.Errorf("got\n%swant\n%s", got, markdown)
	}
}

func TestSparklineKeepsSpikesAndShowsTheUnknown(t *testing.T) {
	values := []float64{0, 0, 1, 70, math.NaN(), math.NaN(), 1, 1}
	if got := Sparkline(len(values), 4, func(i int) (float64, bool) { return values[i], !math.IsNaN(values[i]) }); got != "_█·▁" {
		t.Errorf("got %s", got)
	}
}

func FuzzTextFitsTheWidth(f *testing.F) {
	f.Add(strings.Repeat("節点", 60) + " x\n\x1b")
	f.Fuzz(func(t *testing.T, s string) {
		p := Page{Title: s, Sections: []Section{{s, []Block{Paragraph(s), Item(s), Table{Align: "llr", Rows: [][]string{{s, s, "1"}}}}}}}
		for line := range strings.SplitSeq(p.Text(), "\n") {
			if columns(line) > Width || strings.Contains(line, "\x1b") {
				t.Errorf("bad line %q", line)
			}
		}
	})
}
