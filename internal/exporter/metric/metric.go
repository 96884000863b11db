// Package metric writes Prometheus's text format. A fabric has a hundred
// thousand series that share a few thousand label sets, so a set is escaped
// once and a page is streamed, which a registry of collectors cannot do.
package metric

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ContentType names the format in HTTP.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Labels is a set of labels, ready to be written.
type Labels struct{ text string }

// With returns the labels given as name, value, name, value. Values may be any text.
func With(pairs ...string) Labels {
	if len(pairs) == 0 {
		return Labels{}
	}
	var room [256]byte
	b := append(room[:0], '{')
	for i := 0; i < len(pairs); i += 2 {
		b = append(append(b, pairs[i]...), '=', '"')
		for _, c := range []byte(Text(pairs[i+1])) {
			switch c {
			case '\\', '"':
				b = append(b, '\\', c)
			case '\n':
				b = append(b, '\\', 'n')
			default:
				b = append(b, c)
			}
		}
		b = append(b, '"', ',')
	}
	b[len(b)-1] = '}'
	return Labels{string(b)}
}

// Text spells each byte that is not UTF-8 as \xNN. Prometheus refuses a whole
// page for one such byte, and names that differ only there must stay apart.
func Text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02x`, s[0])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Page is a list of metrics. The zero value is empty. Once filled, it may be
// written by several goroutines at once.
type Page struct {
	families []*Family
	byName   map[string]*Family
}

// Family is the series of one metric. The caller gives each label set once.
type Family struct {
	name, help, kind string
	samples          []sample
}

type sample struct {
	labels  Labels
	bits    uint64
	isFloat bool
}

// Gauge returns the page's gauge of this name, and adds it if it is new. Help is
// one line without a backslash. A metric that gets no series is not written.
func (p *Page) Gauge(name, help string) *Family { return p.family(name, help, "gauge") }

// Counter is Gauge for a count that only rises.
func (p *Page) Counter(name, help string) *Family { return p.family(name, help, "counter") }

func (p *Page) family(name, help, kind string) *Family {
	f := p.byName[name]
	if f == nil {
		if p.byName == nil {
			p.byName = map[string]*Family{}
		}
		f = &Family{name: name, help: help, kind: kind}
		p.byName[name], p.families = f, append(p.families, f)
	}
	return f
}

// Uint adds a series, with all its digits.
func (f *Family) Uint(l Labels, value uint64) { f.samples = append(f.samples, sample{l, value, false}) }

// Float adds a series.
func (f *Family) Float(l Labels, value float64) {
	f.samples = append(f.samples, sample{l, math.Float64bits(value), true})
}

// Int adds a series.
func (f *Family) Int(l Labels, value int64) {
	if value < 0 {
		f.Float(l, float64(value))
	} else {
		f.Uint(l, uint64(value))
	}
}

// Bool adds a series of 1 or 0.
func (f *Family) Bool(l Labels, value bool) {
	if value {
		f.Uint(l, 1)
	} else {
		f.Uint(l, 0)
	}
}

// Append adds another page's series, and leaves that page as it is.
func (p *Page) Append(other *Page) {
	for _, from := range other.families {
		to := p.family(from.name, from.help, from.kind)
		if to.samples == nil {
			to.samples = from.samples[:len(from.samples):len(from.samples)]
		} else {
			to.samples = append(to.samples, from.samples...)
		}
	}
}

// Write writes the page as text.
func (p *Page) Write(w io.Writer) error {
	const chunk = 128 << 10
	var b []byte
	for _, f := range p.families {
		if len(f.samples) > 0 {
			b = fmt.Appendf(b, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
		}
		for _, s := range f.samples {
			b = append(append(append(b, f.name...), s.labels.text...), ' ')
			if s.isFloat {
				b = strconv.AppendFloat(b, math.Float64frombits(s.bits), 'g', -1, 64)
			} else {
				b = strconv.AppendUint(b, s.bits, 10)
			}
			if b = append(b, '\n'); len(b) >= chunk {
				if _, err := w.Write(b); err != nil {
					return err
				}
				b = b[:0]
			}
		}
	}
	_, err := w.Write(b)
	return err
}
