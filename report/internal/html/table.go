package html

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

// printedRows is as many rows of a table as the style sheet prints.
const printedRows = 48

// table is rows that the script can sort by any column.
type table struct {
	ID, Title, Note string
	Header          []string
	// Align has a letter for each column, l or r.
	Align string
	// Rows are made while the page is written, so that they need not be held.
	Rows iter.Seq[[]cell]
	Len  int
}

func (t *table) setRows(rows [][]cell) *table {
	t.Rows, t.Len = slices.Values(rows), len(rows)
	return t
}

// Left reports whether a column is aligned left.
func (t *table) Left(column int) bool { return t.Align[column] == 'l' }

// Unprinted is the number of rows that paper lacks.
func (t *table) Unprinted() int { return max(0, t.Len-printedRows) }

type cell struct {
	Text string
	// Key is the number by which it sorts; Marks are its quality marks.
	Key, Marks string
	Class      string
	// Bar, if not nil, is drawn before the text.
	Bar *bar
}

// bar is two shares of a width: a solid one within a faint one.
type bar struct{ From, Solid, Faint float64 }

func words(text string) cell { return cell{Text: name(text), Class: "l"} }

// sentence is text that may take several lines.
func sentence(text string) cell { return cell{Text: shortName(text, 2000), Class: "l wrap"} }

func unknown() cell { return cell{Text: "unknown", Class: "none"} }

func number(v float64, known bool, write func(float64) string) cell {
	if !known {
		return unknown()
	}
	// A plus sign would be escaped, which adds up in a table of thousands.
	return cell{Text: write(v), Key: strings.Replace(strconv.FormatFloat(v, 'g', 6, 64), "+", "", 1)}
}

func count(n int) cell { return cell{Text: strconv.Itoa(n), Key: strconv.Itoa(n)} }

func amount(a series.Amount, write func(float64) string) cell {
	return number(float64(a.Value), a.Known, write).with(a.Marks)
}

func percent(share float64, known bool) cell { return number(share, known, units.Percent) }

// with adds quality marks.
func (c cell) with(marks series.Marks) cell {
	c.Marks = marks.String()
	return c
}

// withBar draws a known share.
func (c cell) withBar(solid, faint float64) cell {
	if c.Key != "" {
		c.Bar = &bar{Solid: solid, Faint: faint}
	}
	return c
}

// flag sets off a name that a finding has among its subjects.
func (c cell) flag(flagged bool) cell {
	if flagged {
		c.Class += " flagged"
	}
	return c
}

// when shows a stretch of time, in words and in its place.
func (a axis) when(from, to series.Micros) cell {
	return cell{Text: a.between(from, to), Key: strconv.FormatInt(int64(from-a.Origin), 10), Bar: &bar{From: a.at(from), Solid: max(0.02, a.at(to)-a.at(from))}}
}
