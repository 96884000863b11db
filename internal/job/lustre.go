package job

import "github.com/ibprof/ibprof/internal/record"

// LustreOptions are the settings of lustre.
type LustreOptions struct{}

func defaultLustreOptions() LustreOptions { return LustreOptions{} }

// paths lists the settings that are paths.
func (*LustreOptions) paths() []*string { return nil }

func (Options) lustreCompanions() []companion { return nil }

func (Options) lustreSources() []record.Source { return nil }
