package metric_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ibprof/ibprof/internal/exporter/metric"
	"github.com/ibprof/ibprof/internal/lab/promlab"
)

func TestText(t *testing.T) {
	var a, b, both metric.Page
	a.Counter("c_total", "Count.").Uint(metric.With("k", "a\"b\\\n\xff"), math.MaxUint64)
	a.Gauge("empty", "None.")
	b.Gauge("g", "Level.").Int(metric.With(), -2)
	b.Counter("c_total", "Count.").Float(metric.With("k", "é", "l", ""), 0.5)
	before := promlab.Text(t, &a)
	both.Append(&a)
	both.Append(&b)
	want := `# HELP c_total Count.
# TYPE c_total counter
c_total{k="a\"b\\\n\\xff"} 18446744073709551615
c_total{k="é",l=""} 0.5
# HELP g Level.
# TYPE g gauge
g -2
`
	if got := promlab.Text(t, &both); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if promlab.Text(t, &a) != before {
		t.Error("Append changed the page that it read")
	}
}

func TestLongPageIsWhole(t *testing.T) {
	var page metric.Page
	for i := range 3000 {
		page.Gauge("g", "G.").Int(metric.With("k", fmt.Sprint(i, strings.Repeat("x", 300))), 2)
	}
	if sum := promlab.Read(t, &page).Sum(); sum != 6000 {
		t.Errorf("the sum is %v, want 6000", sum)
	}
}

func FuzzLabels(f *testing.F) {
	f.Add("a\"} 1\n\\\r\x00")
	f.Add("\xc3(")
	f.Fuzz(func(t *testing.T, value string) {
		var page metric.Page
		page.Gauge("g", "G.").Uint(metric.With("k", value), 1)
		got := promlab.Read(t, &page)
		if len(got) != 1 {
			t.Fatalf("got %v, want one series", got)
		}
		if utf8.ValidString(value) {
			got.Expect(t, promlab.Series{fmt.Sprintf("g{k=%q}", value): 1})
		}
	})
}
