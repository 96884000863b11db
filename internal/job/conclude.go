package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/role"
	"github.com/ibprof/ibprof/report"
	"github.com/ibprof/ibprof/sched"
)

// awaitHosts waits a bounded time for the job's hosts to finish. Under "run"
// they have been waited for already, and only a file system's cache can still
// hide those that say they have shipped.
func (l *leader) awaitHosts(shipped []string) {
	const cachePatience = 3 * time.Second
	waiting, patience := slices.Clone(shipped), cachePatience
	if l.Hook != nil || l.Ranks {
		waiting, patience = slices.Clone(l.Manifest.Job.Nodes), l.Options.Wait
	}
	deadline := time.Now().Add(patience)
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		// Only the first that is unfinished is asked again, to spare the file system.
		for len(waiting) > 0 && l.session.Finished(waiting[0]) {
			waiting = waiting[1:]
		}
		if len(waiting) == 0 || time.Now().After(deadline) {
			break
		}
		time.Sleep(min(wait, time.Until(deadline)))
	}
	if waiting = slices.DeleteFunc(waiting, l.session.Finished); len(waiting) > 0 && l.Hook == nil && !l.Ranks {
		l.note("not-shared", fmt.Sprintf("%s is not shared with %s: each wrote its data to a folder of that name of its own. "+
			"Give --output a folder on a shared file system, or copy their hosts/ folders into this one.",
			l.Options.Output, sched.CompressHosts(waiting)))
	}
}

// finish merges the session and gives the summary page.
func (l *leader) finish() (string, error) {
	if l.Hook != nil && l.Hook.Unmerged {
		return "", l.session.HandOver(l.Hook.Access)
	} else if l.Hook != nil {
		role.Idle() // the node has a new job by now
	}
	merged, err := report.Merge(context.Background(), l.session, report.Options{Refresh: session.IfStale, Thresholds: l.Options.Thresholds})
	if err != nil {
		return "", err
	}
	var page strings.Builder
	if err := merged.Write(&page, report.Text); err != nil {
		return "", err
	}
	var minRuntime time.Duration
	if l.Hook != nil {
		minRuntime = l.Hook.MinRuntime
	}
	err = merged.Keep(minRuntime)
	l.pushResult(merged)
	if l.Hook != nil {
		err = errors.Join(err, l.session.HandOver(l.Hook.Access))
	}
	return page.String() + l.postscript, err
}
