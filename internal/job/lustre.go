package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ibprof/ibprof/internal/lustredata"
	"github.com/ibprof/ibprof/internal/record"
)

// LustreOptions are the settings for what Lustre's servers tell.
type LustreOptions struct {
	Settings lustredata.Settings
	Inputs   lustredata.Inputs
	// Late bounds the wait for records after the job has ended.
	Late time.Duration

	// JobStats is the command that prints job_stats. It runs in Inputs.Dir.
	JobStats                          []string
	JobStatsInterval, JobStatsTimeout time.Duration
}

func defaultLustreOptions() LustreOptions {
	return LustreOptions{Late: 2 * time.Minute, JobStatsInterval: 5 * time.Minute, JobStatsTimeout: 30 * time.Second}
}

// paths lists the settings that are paths.
func (o *LustreOptions) paths() []*string {
	paths := []*string{&o.Inputs.PasswordFile, &o.Inputs.CAFile, &o.Inputs.Dir}
	for i := range o.Inputs.SettingsFiles {
		paths = append(paths, &o.Inputs.SettingsFiles[i])
	}
	return paths
}

func (o Options) lustreSources() []record.Source {
	if !o.has(SourceLustre) {
		return nil
	}
	return []record.Source{&lustredata.Source{Sysfs: o.Sysfs, Procfs: o.Procfs, Session: o.Output, Insist: !o.has(SourceHCA) && !o.has(SourceHost)}}
}

func (o Options) lustreCompanions() (all []companion) {
	switch {
	case !o.has(SourceSeaStream):
	case o.SiteSession != "":
		all = append(all, &seaStreamCopy{})
	case o.Lustre.Inputs.Any():
		all = append(all, &seaStream{})
	case !o.has(SourceHCA) && !o.has(SourceHost):
		all = append(all, noSeaStream{})
	}
	if len(o.Lustre.JobStats) > 0 && (o.has(SourceLustre) || o.has(SourceSeaStream)) {
		all = append(all, &jobStats{})
	}
	if !o.Lustre.Settings.IsZero() && o.has(SourceSeaStream) && len(all) == 0 {
		all = append(all, lustreSettings{})
	}
	return all
}

// lustreSettings keeps the settings for records that are imported later.
type lustreSettings struct{}

func (lustreSettings) follow(_ context.Context, l *leader, _ func()) {
	l.keepLustreSettings(lustredata.Settings{})
}

func (lustreSettings) conclude(context.Context, *leader) {}

// noSeaStream tells whoever asked for SeaStream that it has no input.
type noSeaStream struct{}

func (noSeaStream) follow(_ context.Context, l *leader, _ func()) {
	l.note("seastream", "SeaStream is not recorded, because it has no input: "+
		"set --seastream-url, --seastream-settings, --seastream-plugin or --seastream-listen.")
}

func (noSeaStream) conclude(context.Context, *leader) {}

// keepLustreSettings stores the leader's settings over the session's and then
// over base, and gives them with the job's id filled in.
func (l *leader) keepLustreSettings(base lustredata.Settings) lustredata.Settings {
	l.mu.Lock()
	// A site recorder's session has those of its last start, which no longer hold.
	if stored, err := lustredata.ReadSettings(l.session); err == nil && !l.isSite() {
		base = stored.Over(base)
	}
	settings := l.Options.Lustre.Settings.Over(base)
	err := lustredata.WriteSettings(l.session, settings)
	l.mu.Unlock()
	if err != nil {
		l.note("lustre-settings", fmt.Sprintf("The settings for Lustre could not be stored: %v.", err))
	}
	settings.JobID = cmp.Or(settings.JobID, l.Manifest.Job.ID)
	return settings
}

// lustreCommandDir is where commands run: where the user typed them.
func (l *leader) lustreCommandDir() string {
	if l.Hook != nil {
		return "/"
	}
	return l.Options.Lustre.Inputs.Dir
}

// awaitRecords waits until complete reports that the records reach the job's
// end. Nobody waits for a hook's leader; anybody else is waiting for a summary.
func (l *leader) awaitRecords(every time.Duration, complete func() bool) bool {
	const impatience = 2 * time.Second
	patience := l.Options.Lustre.Late
	if l.Hook == nil {
		patience = min(patience, impatience)
	}
	for deadline := l.end.Add(patience); !complete(); time.Sleep(min(every, time.Until(deadline))) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
