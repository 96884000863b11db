package job

import "github.com/ibprof/ibprof/report"

// PushOptions are the settings of push.
type PushOptions struct{}

func defaultPushOptions() PushOptions { return PushOptions{} }

// paths lists the settings that are paths.
func (*PushOptions) paths() []*string { return nil }

func (Options) pushCompanions() []companion { return nil }

// pushResult is called once the leader has merged the session.
func (*leader) pushResult(*report.Report) {}
