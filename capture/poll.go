package capture

import (
	"fmt"
	"slices"
	"time"

	"github.com/ibprof/ibprof/internal/record"
)

// A sample waits for its sources in slices of time, so that a pause of the
// whole process uses up one slice and not all its patience.
const (
	patienceSlice = 50 * time.Millisecond
	// edgePatience is how many slices a sample that must be whole waits: the
	// first, the last, and the one between two parts.
	edgePatience = 20
)

// worker reads one source on a goroutine of its own.
type worker struct {
	source  record.Source
	start   chan struct{}
	reading record.Reading
	stamp   record.Stamp // of the sample that it reads, or last read
	busy    bool
	stuck   bool // it has outlasted a sample's patience
	owed    bool // it was busy when a full reading was due
}

// poller hands samples to the sources and takes what they give in time. With
// one processor, as in the sampler, that wakes no thread unless a read blocks.
type poller struct {
	workers []*worker
	done    chan *worker
	timer   *time.Timer
	take    func(*worker)
	closed  chan struct{}
}

func newPoller(sources []record.Source, take func(*worker)) *poller {
	p := &poller{done: make(chan *worker, 64), timer: time.NewTimer(time.Hour), take: take, closed: make(chan struct{})}
	p.timer.Stop()
	for _, s := range sources {
		p.add(s)
	}
	return p
}

func (p *poller) add(s record.Source) {
	w := &worker{source: s, start: make(chan struct{}, 1), stamp: record.Stamp{Seq: -1}}
	p.workers = append(p.workers, w)
	go func() {
		for range w.start {
			w.read()
			select {
			case p.done <- w:
			case <-p.closed:
			}
		}
	}()
}

func (w *worker) read() {
	defer func() {
		if cause := recover(); cause != nil {
			w.reading = record.Reading{Done: true}
			w.reading.Note("source-failed", fmt.Sprintf("A source was given up after a fault in ibprof: %v.", cause))
		}
	}()
	w.source.Read(&w.reading)
}

// poll takes one sample, and returns when every source has answered or the
// patience is used up. A source that is still busy with an earlier sample is
// asked as soon as it returns; only an edge waits for that.
func (p *poller) poll(at record.Stamp, ask record.Reading, slice time.Duration, edge bool) {
	defer p.timer.Stop()
	patience := 1
	if edge {
		slice, patience = patienceSlice, edgePatience
	}
	for p.timer.Reset(slice); patience > 0 && (p.dispatch(at, ask, edge) || len(p.done) > 0); {
		select {
		case w := <-p.done:
			p.collect(w)
		case <-p.timer.C:
			patience--
			p.timer.Reset(slice)
		}
	}
	for _, w := range p.workers {
		w.stuck = w.busy && (w.stuck || edge || (at.Elapsed-w.stamp.Elapsed).Duration() > edgePatience*patienceSlice)
	}
}

// dispatch starts the sources that have not had this sample, and reports
// whether any is worth waiting for.
func (p *poller) dispatch(at record.Stamp, ask record.Reading, edge bool) (waiting bool) {
	for _, w := range p.workers {
		switch {
		case w.stamp.Seq == at.Seq:
		case w.busy:
			w.owed = w.owed || ask.Full
		default:
			old := w.reading
			w.reading = ask
			w.reading.Groups, w.reading.Ports = old.Groups[:0], old.Ports[:0]
			w.reading.Full = ask.Full || w.owed
			w.stamp, w.busy, w.stuck, w.owed = at, true, false, false
			w.start <- struct{}{}
		}
		waiting = waiting || w.busy && (w.stamp.Seq == at.Seq || edge && !w.stuck)
	}
	return waiting
}

func (p *poller) collect(w *worker) {
	w.busy = false
	p.take(w)
	for _, s := range w.reading.Sources {
		p.add(s)
	}
	if w.reading.Done {
		close(w.start)
		p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
	}
}

// blocked names the sources that have not returned for a long time.
func (p *poller) blocked() (names []string) {
	for _, w := range p.workers {
		if name, ok := w.source.(fmt.Stringer); ok && w.stuck {
			names = append(names, name.String())
		}
	}
	return names
}

func (p *poller) close() {
	close(p.closed)
	for _, w := range p.workers {
		close(w.start)
	}
}
