package job

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ibprof/ibprof/internal/lustredata"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/lustre"
)

// seaStream stores the records of the live inputs, for one job or for the site.
type seaStream struct {
	// filter is nil where all jobs' records are kept.
	filter  *lustre.JobFilter
	stop    context.CancelFunc
	streams sync.WaitGroup

	mu     sync.Mutex
	writer lustredata.Writer
	heard  arrivals
	// outside counts the records whose time cannot be right.
	kept, outside int
	failed        bool
}

func (c *seaStream) follow(ctx context.Context, l *leader, ready func()) {
	settings, inputs := l.keepLustreSettings(lustredata.Settings{}), l.Options.Lustre.Inputs
	var err error
	if !l.isSite() || l.Options.Private == On {
		if c.filter, err = lustre.NewJobFilter(settings.JobID, settings.JobTag, settings.JobFormat); err != nil {
			l.note("seastream", fmt.Sprintf("SeaStream is not recorded: %v.", err))
			return
		}
	}
	inputs.Dir = l.lustreCommandDir()
	sources, err := inputs.Open()
	if err != nil {
		l.note("seastream", fmt.Sprintf("An input of SeaStream cannot be used: %s.", strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	if len(sources) == 0 {
		return
	}
	// The inputs outlast the job, whose last records come late.
	var live context.Context
	live, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.writer.Session = l.session
	for i, source := range sources {
		c.streams.Go(func() { l.guard(func() { c.stream(live, l, i, source) }) })
	}
	ready()
	for {
		// A long job's chunks are longer, so that it has fewer files.
		period := l.Options.Ship
		if !l.isSite() {
			period = min(max(period, time.Since(l.start)/10), 10*period)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
			c.flush(l)
		}
	}
}

func (c *seaStream) stream(ctx context.Context, l *leader, index int, source lustre.Source) {
	tally, err := source.Stream(ctx, l.log, func(r lustre.Record) error {
		c.take(l, r)
		return nil
	})
	if err != nil {
		c.mu.Lock()
		c.failed = true
		c.mu.Unlock()
		l.note(fmt.Sprintf("seastream-input-%d", index+1), fmt.Sprintf("An input of SeaStream failed: %v.", err))
	} else if tally.Skipped > 0 {
		l.note(fmt.Sprintf("seastream-input-%d", index+1), fmt.Sprintf("SeaStream had %s; the first was at %s.",
			units.Plural(int(tally.Skipped), "bad record"), tally.Problems[0]))
	}
}

func (c *seaStream) take(l *leader, r lustre.Record) {
	now, since := time.Now(), l.start
	if l.isSite() {
		since = now.Add(-l.Options.Keep)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !lustredata.Near(&r, series.At(since), series.At(now)) {
		c.outside++
		return
	}
	if c.filter != nil && !c.filter.Keep(&r) {
		return
	}
	if !r.IsGap() {
		c.kept++
	}
	if !l.isSite() {
		c.heard.add(&r)
	}
	c.stored(l, c.writer.Add(r))
}

func (c *seaStream) stored(l *leader, err error) {
	if err != nil {
		l.note("seastream-lost", fmt.Sprintf("Some of SeaStream's records could not be stored: %v.", err))
	}
}

func (c *seaStream) flush(l *leader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored(l, c.writer.Flush())
	if c.outside > c.kept {
		l.note("seastream-clock", "Most of SeaStream's records were left out, because their time is over five minutes off: "+
			"check the appliance's clock against this node's.")
		c.outside, c.kept = 0, max(c.kept, 1)
	}
	if l.isSite() {
		c.stored(l, lustredata.DropRecords(l.session, time.Now().Add(-l.Options.Keep)))
	}
}

func (c *seaStream) conclude(_ context.Context, l *leader) {
	if c.stop == nil {
		return
	}
	ended := make(chan struct{})
	go func() {
		c.streams.Wait()
		close(ended)
	}()
	complete := l.isSite() || l.awaitRecords(20*time.Millisecond, func() bool {
		select {
		case <-ended:
			return true
		default:
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.heard.reach(l.end)
	})
	c.stop()
	<-ended
	c.flush(l)
	switch {
	case c.kept == 0 && !c.failed && !l.isSite():
		l.note(lustredata.NoteSilent, "No record came from SeaStream while the job ran.")
	case !complete && len(c.heard) > 0:
		l.note(lustredata.NoteLate, "Some of SeaStream's records of the job's end had not come yet, so the servers' totals may be lower bounds.")
	}
}

// arrivals is the time of each target's latest record of each metric.
type arrivals map[[3]string]time.Time

func (a *arrivals) add(r *lustre.Record) {
	const most = 100_000
	if *a == nil {
		*a = arrivals{}
	}
	key := [3]string{r.Filesystem, r.Target, r.Metric}
	// Space may be reported seldom, and one job's records end with its I/O.
	isRate := !strings.HasSuffix(r.Metric, "_space") && !strings.HasSuffix(r.Metric, "_inodes")
	if last, known := (*a)[key]; r.Target != "" && isRate && !strings.Contains(r.Stream, "job") && r.Time.After(last) && (known || len(*a) < most) {
		(*a)[key] = r.Time
	}
}

// reach reports whether there are records, and every series that was still
// alive has one from the end or later.
func (a arrivals) reach(end time.Time) bool {
	for _, last := range a {
		if last.Before(end) && end.Sub(last) < lustredata.Margin {
			return false
		}
	}
	return len(a) > 0
}
