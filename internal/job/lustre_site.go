package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/lustredata"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/lustre"
)

// seaStreamCopy copies the job's time from a site recorder's records, without
// other jobs' own. It keeps up while the job runs, so that the end is quick.
type seaStreamCopy struct {
	site   *session.Session
	filter *lustre.JobFilter
	copied map[string]bool
	heard  arrivals
}

func (c *seaStreamCopy) follow(ctx context.Context, l *leader, ready func()) {
	ready()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * l.Options.Ship):
			_ = c.copy(ctx, l, time.Now()) // the end tries again, and reports
		}
	}
}

func (c *seaStreamCopy) conclude(ctx context.Context, l *leader) {
	if l.Hook != nil {
		ctx = context.WithoutCancel(ctx) // it has a limit of its own, and nobody waits
	}
	var err error
	complete := l.awaitRecords(min(l.Options.Ship/4, 5*time.Second), func() bool {
		// A site recorder without recent records has none to wait for.
		err = c.copy(ctx, l, l.end)
		return err != nil || len(c.heard) == 0 || c.heard.reach(l.end)
	})
	switch {
	case err != nil:
		l.note("seastream", fmt.Sprintf("SeaStream could not be copied from the site recorder: %v.", err))
	case !complete:
		l.note(lustredata.NoteLate, fmt.Sprintf("The site recorder did not have SeaStream's records of the job's end yet; "+
			"\"ibprof report --with %s\" adds them.", l.Options.SiteSession))
	}
	if c.site != nil {
		c.site.Close()
	}
}

func (c *seaStreamCopy) open(l *leader) error {
	site, err := session.Open(l.Options.SiteSession)
	if err != nil {
		return err
	}
	base, err := lustredata.ReadSettings(site)
	if err == nil {
		settings := l.keepLustreSettings(base)
		c.filter, err = lustre.NewJobFilter(settings.JobID, settings.JobTag, settings.JobFormat)
	}
	if err != nil {
		site.Close()
		return err
	}
	c.site, c.copied = site, map[string]bool{}
	return nil
}

// copy takes the chunks that are new.
func (c *seaStreamCopy) copy(ctx context.Context, l *leader, until time.Time) error {
	if c.site == nil {
		if err := c.open(l); err != nil {
			return err
		}
	}
	from, to := series.At(l.start), series.At(until)
	chunks, err := lustredata.RecordChunks(c.site, from, to)
	if err != nil {
		return err
	}
	chunks = slices.DeleteFunc(chunks, func(chunk session.Chunk) bool { return c.copied[chunk.Name] })
	w := lustredata.Writer{Session: l.session}
	damage := lustredata.ReadRecords(ctx, c.site, chunks, func(r *lustre.Record) error {
		if !lustredata.Near(r, from, to) || !c.filter.Keep(r) {
			return nil
		}
		c.heard.add(r)
		return w.Add(*r)
	})
	if err := w.Flush(); err != nil || damage != nil {
		return cmp.Or(err, damage)
	}
	for _, chunk := range chunks {
		c.copied[chunk.Name] = true
	}
	return nil
}
