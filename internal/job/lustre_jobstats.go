package job

import (
	"context"
	"fmt"
	"time"

	"github.com/ibprof/ibprof/internal/lustredata"
	"github.com/ibprof/ibprof/lustre"
)

// jobStats takes dumps of the servers' job_stats while the job runs and at its end.
type jobStats struct{ job lustre.Job }

func (c *jobStats) follow(ctx context.Context, l *leader, ready func()) {
	if l.isSite() {
		return // a dump is one job's, so each leader takes its own
	}
	settings := l.keepLustreSettings(lustredata.Settings{})
	if settings.JobID == "" {
		l.note("job-stats", "The servers' job_stats are not read, because there is no job id; give --lustre-job-id.")
		return
	}
	c.job = lustre.Job{ID: settings.JobID, Format: settings.JobFormat, Start: l.start}
	ready()
	ticker := time.NewTicker(l.Options.Lustre.JobStatsInterval)
	defer ticker.Stop()
	// The first dump shows what an earlier run under the same id has left.
	for ctx.Err() == nil {
		c.dump(ctx, l, false)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (c *jobStats) conclude(ctx context.Context, l *leader) {
	if l.Hook != nil {
		ctx = context.WithoutCancel(ctx) // the command has a deadline, and nobody waits
	}
	if c.job.ID != "" {
		c.dump(ctx, l, true)
	}
}

func (c *jobStats) dump(ctx context.Context, l *leader, last bool) {
	o := l.Options.Lustre
	dump, err := lustre.JobStatsCommand{Argv: o.JobStats, Dir: l.lustreCommandDir(), Timeout: o.JobStatsTimeout}.Read(ctx, c.job)
	if ctx.Err() != nil && !last {
		return // the job has ended, and the last dump follows
	}
	if err != nil {
		l.note("job-stats", fmt.Sprintf("A dump of the servers' job_stats failed: %v.", err))
	}
	if err := lustredata.WriteDump(l.session, dump); err != nil {
		l.note("job-stats", fmt.Sprintf("A dump of the servers' job_stats could not be stored: %v.", err))
	}
}
