// Package wire reads and writes the shapes that SeaStream records travel in.
package wire

import (
	"bytes"
	"errors"
	"io"

	"github.com/ibprof/ibprof/lustre/internal/record"
)

// problem says why a record is bad. None quotes the input.
type problem string

const (
	longLine   problem = "the line is longer than 64 KiB"
	longObject problem = "the object is longer than 4 MiB"
	tooDeep    problem = "the object is nested more than 16 deep"
	cutOff     problem = "the record is cut off"
	badSyntax  problem = "the object is neither JSON nor a Python dict"
	notRecord  problem = "the line is not a JSON object, a Python dict or a put line"
	badPut     problem = "a put line must read: put METRIC TIME VALUE key=value ..."
	noMetric   problem = "the record names no metric"
	badTime    problem = "the timestamp is missing, or is not epoch seconds, epoch milliseconds or a date and time with a zone"
	badValue   problem = "the value is missing or not a finite number"
	longText   problem = "a name or tag is longer than 1,024 bytes"
	manyTags   problem = "the record has more than 64 tags"
)

// Decoder reads records of every shape, mixed freely. It is not safe for concurrent use.
type Decoder struct {
	// Emit takes each record. Its error ends the reading.
	Emit func(record.Record) error
	// Skip is told of each bad record.
	Skip func(line int, reason string)
	// Other, if set, is offered each line that is no record, and reports whether it dealt with it.
	Other func(line []byte) bool

	names  map[string]string
	fields fields
	buf    []byte
	line   int
	err    error
}

// Read decodes r to its end. A bad record is skipped; only r and Emit can cause an error.
func (d *Decoder) Read(r io.Reader) error {
	f := framer{r: r, buf: d.buf[:0], line: 1}
	d.err = nil
	for d.err == nil && f.start() {
		d.line = f.line
		switch {
		case f.buf[f.pos] == '{':
			text, bad := f.object()
			if bad == "" {
				d.object(&cursor{text: text})
			}
			d.report(bad)
		case f.peek("data:"): // a server-sent event
			f.pos += len("data:")
		default:
			text, bad := f.text()
			if bad == "" {
				bad = d.textLine(bytes.TrimSpace(text))
			}
			d.report(bad)
		}
	}
	d.buf = f.buf
	if d.err == nil && !errors.Is(f.err, io.EOF) {
		return f.err
	}
	return d.err
}

func (d *Decoder) report(bad problem) {
	if bad != "" {
		d.Skip(d.line, string(bad))
	}
}

func (d *Decoder) textLine(line []byte) problem {
	word, rest := cutField(line)
	if string(word) == "put" {
		return d.put(rest)
	}
	for _, comment := range [...]string{"#", ":", "event:", "id:", "retry:"} {
		if bytes.HasPrefix(line, []byte(comment)) {
			return ""
		}
	}
	if d.Other != nil && d.Other(line) {
		return ""
	}
	return notRecord
}

func cutField(s []byte) (field, rest []byte) {
	s = bytes.TrimLeft(s, " \t")
	for i, c := range s {
		if c == ' ' || c == '\t' {
			return s[:i], s[i:]
		}
	}
	return s, nil
}

func (d *Decoder) put(rest []byte) problem {
	f := d.fields.reset()
	f.metric, rest = cutField(rest)
	f.time, rest = cutField(rest)
	f.value, rest = cutField(rest)
	if len(rest) == 0 {
		return badPut // without a tag, the value itself may be cut short
	}
	for len(rest) > 0 {
		var tag []byte
		tag, rest = cutField(rest)
		key, value, ok := bytes.Cut(tag, []byte{'='})
		if !ok {
			return badPut
		}
		f.tag(key, value)
	}
	d.finish(f)
	return ""
}

// object reads one record, one series of a query's reply, or an envelope of messages.
func (d *Decoder) object(c *cursor) {
	f := d.fields.reset()
	d.members(c, f)
	switch {
	case c.broken:
		d.report(badSyntax)
	case f.messages != nil:
		list := cursor{text: f.messages}
		for first := true; d.err == nil && list.item(first, ']'); first = false {
			if list.next() == '{' {
				d.object(&list)
			} else {
				list.skip()
				d.report(noMetric)
			}
		}
	default:
		d.finish(f)
	}
}

func (d *Decoder) members(c *cursor, f *fields) {
	for first := true; c.item(first, '}'); first = false {
		key := c.key()
		if b := c.next(); b != '{' && b != '[' {
			f.member(key, c.scalar())
			continue
		}
		start, isObject := c.pos, c.next() == '{'
		switch name := string(key); {
		case isObject && (name == "metric" || name == "metrics"):
			d.members(c, f)
		case isObject && (name == "tags" || name == "dimensions"):
			for first := true; c.item(first, '}'); first = false {
				f.tag(c.key(), c.scalar())
			}
		case isObject && name == "dps":
			c.skip()
			f.points = c.text[start:c.pos]
		case !isObject && name == "messages":
			c.skip()
			f.messages = c.text[start:c.pos]
		default:
			c.skip()
		}
	}
}

// finish emits the record that f describes, or one for each point of a series.
func (d *Decoder) finish(f *fields) {
	r, bad := d.describe(f)
	switch {
	case bad != "":
		d.report(bad)
	case f.points == nil:
		d.emit(r, f.time, f.value)
	default:
		c := cursor{text: f.points}
		for first := true; d.err == nil && c.item(first, '}'); first = false {
			d.emit(r, c.key(), c.scalar())
		}
		if c.broken {
			d.report(badSyntax)
		}
	}
}

func (d *Decoder) emit(r record.Record, at, value []byte) {
	var ok bool
	if r.Time, ok = parseTime(at); !ok {
		d.report(badTime)
	} else if r.Value, ok = parseNumber(value); !ok {
		d.report(badValue)
	} else {
		d.err = d.Emit(r)
	}
}
