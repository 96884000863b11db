package job

// FabricOptions are the settings of fabric.
type FabricOptions struct{}

func defaultFabricOptions() FabricOptions { return FabricOptions{} }

// paths lists the settings that are paths.
func (*FabricOptions) paths() []*string { return nil }

func (Options) fabricCompanions() []companion { return nil }
