// Package hcaview shows this node's RDMA ports.
package hcaview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ibprof/ibprof/internal/exporter"
	"github.com/ibprof/ibprof/internal/exporter/metric"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
)

// Options say what to read. Only Source is required.
type Options struct {
	// Source is the recorder's source of ports.
	Source record.Source
	// Patience is how long a device may take; the default is 5 s.
	Patience time.Duration
	// Refresh is how long a reading is used again.
	Refresh time.Duration
	Log     *slog.Logger
}

// Collector returns the view's one collector. A node without a device has no
// series, which is no failure.
func Collector(o Options) exporter.Collector {
	o.Patience, o.Log = cmp.Or(o.Patience, 5*time.Second), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	v := &view{Options: o, readers: []*reader{{source: o.Source}}, noted: map[record.Note]bool{}}
	return exporter.Collector{Name: "hca", View: v.collect, Refresh: o.Refresh}
}

type view struct {
	Options
	readers []*reader
	noted   map[record.Note]bool
	started bool
}

// reader reads one source aside, since a device's firmware can block for a minute.
type reader struct {
	source  record.Source
	pending chan *record.Reading // set while a read has not been taken
	done    bool
}

// begin starts a read, unless an earlier one is stuck. What that one brings is
// stale, and is dropped.
func (r *reader) begin(first bool) {
	if r.pending != nil && len(r.pending) == 0 {
		return
	}
	const second = series.Micros(1e6)
	reading := &record.Reading{Interval: second, SlowInterval: 10 * second, Full: true, First: first}
	if r.pending != nil {
		late := <-r.pending
		if reading.Sources, reading.Done = late.Sources, late.Done; late.Done {
			r.pending <- reading
			return
		}
	}
	pending := make(chan *record.Reading, 1)
	r.pending = pending
	go func() {
		r.source.Read(reading)
		pending <- reading
	}()
}

// take returns nil if the read is not over when ctx ends.
func (r *reader) take(ctx context.Context) (reading *record.Reading) {
	if len(r.pending) > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case reading = <-r.pending:
		r.pending, r.done = nil, reading.Done
	case <-ctx.Done():
	}
	return reading
}

func (v *view) collect(ctx context.Context, page *metric.Page) error {
	ctx, cancel := context.WithTimeout(ctx, v.Patience)
	defer cancel()
	first := !v.started
	v.started = true
	for _, r := range v.readers {
		r.begin(first)
	}
	var stuck []error
	shown := map[record.Object]bool{}
	for i := 0; i < len(v.readers); i++ { // the list grows
		reading := v.readers[i].take(ctx)
		if reading == nil {
			stuck = append(stuck, fmt.Errorf("%s does not answer", nameOf(v.readers[i].source)))
			continue
		}
		for _, source := range reading.Sources {
			r := &reader{source: source}
			r.begin(first)
			v.readers = append(v.readers, r)
		}
		v.logNotes(reading.Notes)
		if !reading.Done {
			addReading(page, reading, shown)
		}
	}
	v.readers = slices.DeleteFunc(v.readers, func(r *reader) bool { return r.done })
	return errors.Join(stuck...)
}

func nameOf(source record.Source) string {
	if named, ok := source.(fmt.Stringer); ok {
		return named.String()
	}
	return "the list of devices"
}

func (v *view) logNotes(notes []record.Note) {
	for _, note := range notes {
		if !v.noted[note] {
			v.noted[note] = true
			v.Log.Warn(note.Text)
		}
	}
}
