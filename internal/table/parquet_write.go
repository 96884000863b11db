package table

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// pageBytes is large so that one page holds the time stamps of many ports, and
// the compressor finds that they repeat.
const pageBytes = 2 << 20

type parquetWriter struct {
	out    *parquet.Writer
	fields []Field
	rows   int // in the open row group
	values []parquet.Value
}

func newParquetWriter(w io.Writer, fields []Field) *parquetWriter {
	group := orderedGroup{Group: parquet.Group{}}
	for _, f := range fields {
		group.Group[f.Name] = node(f)
		group.order = append(group.order, f.Name)
	}
	out := parquet.NewWriter(w, parquet.NewSchema("row", group), parquet.PageBufferSize(pageBytes),
		parquet.WriteBufferSize(0), parquet.DataPageStatistics(false), parquet.CreatedBy("ibprof", "1", "parquet-go"))
	return &parquetWriter{out: out, fields: fields, values: make([]parquet.Value, 1024)}
}

// orderedGroup keeps columns in the order given, where parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	order []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int {
		return slices.Index(g.order, a.Name()) - slices.Index(g.order, b.Name())
	})
	return fields
}

func node(f Field) parquet.Node {
	var n parquet.Node
	switch f.Kind {
	case Text:
		n = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	case Time:
		n = parquet.Timestamp(parquet.Microsecond)
	case Int:
		n = parquet.Int(64)
	case Count:
		n = parquet.Uint(64)
	case Float:
		n = parquet.Leaf(parquet.DoubleType)
	}
	if f.Kind != Text && f.Kind != Float && !f.Repeats {
		n = parquet.Encoded(n, &parquet.DeltaBinaryPacked)
	}
	n = parquet.Compressed(n, &parquet.Zstd)
	if f.Optional {
		return parquet.Optional(n)
	}
	return n
}

func (p *parquetWriter) Write(frame Frame) error {
	for from := 0; from < frame.Rows; {
		to := min(frame.Rows, from+frameRows-p.rows)
		for j := range p.fields {
			if err := p.writeColumn(j, &frame.Columns[j], from, to); err != nil {
				return err
			}
		}
		if p.rows += to - from; p.rows == frameRows {
			p.rows = 0
			if err := p.out.Flush(); err != nil {
				return err
			}
		}
		from = to
	}
	return nil
}

func (p *parquetWriter) writeColumn(j int, c *Column, from, to int) error {
	out := p.out.ColumnWriters()[j]
	same := len(c.Words) <= 1 && c.Nulls == nil
	for at := from; at < to; at += len(p.values) {
		values := p.values[:min(len(p.values), to-at)]
		if !same || at == from {
			p.fill(values, j, c, at)
		}
		if _, err := out.WriteRowValues(values); err != nil {
			return err
		}
	}
	return nil
}

func (p *parquetWriter) fill(values []parquet.Value, j int, c *Column, from int) {
	field, defined := p.fields[j], 0
	if field.Optional {
		defined = 1
	}
	var text parquet.Value
	textWord := uint64(math.MaxUint64)
	for i := range values {
		word, ok := c.At(from + i)
		switch {
		case !ok && field.Optional:
			values[i] = parquet.Value{}
		case field.Kind == Text:
			if word != textWord {
				valid := strings.ToValidUTF8(c.TextAt(from+i), "\uFFFD")
				text, textWord = parquet.ByteArrayValue([]byte(valid)).Level(0, defined, j), word
			}
			values[i] = text
		case field.Kind == Float:
			values[i] = parquet.DoubleValue(math.Float64frombits(word)).Level(0, defined, j)
		default:
			values[i] = parquet.Int64Value(int64(word)).Level(0, defined, j)
		}
	}
}

func (p *parquetWriter) Close() error { return p.out.Close() }
