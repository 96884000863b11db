package job

import (
	"slices"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/record"
)

// Source is a name that --sources takes.
type Source string

// The sources. The first three are read on every node, and the others by the
// leader for the whole job.
const (
	SourceHCA       Source = "hca"
	SourceHost      Source = "host"
	SourceLustre    Source = "lustre"
	SourceFabric    Source = "fabric"
	SourceSeaStream Source = "seastream"
	SourceSched     Source = "sched"
)

// NodeSources lists the sources that are read on every node.
func NodeSources() []Source { return []Source{SourceHCA, SourceHost, SourceLustre} }

// AllSources lists every source.
func AllSources() []Source { return append(NodeSources(), SourceFabric, SourceSeaStream, SourceSched) }

func (o Options) has(s Source) bool { return slices.Contains(o.Sources, s) }

// needsLeader reports whether anything is recorded for the whole job.
func (o Options) needsLeader() bool {
	return len(o.companions()) > 0
}

// isSite reports whether this is a site recorder: one that reads nothing of its
// own node, runs for months, and takes up its session again after a restart.
func (t task) isSite() bool {
	return t.Manifest.Run == session.SiteRun
}

func (o Options) nodeSources() ([]record.Source, error) {
	var sources []record.Source
	if o.has(SourceHCA) {
		ports, err := capture.Ports(o.Sysfs, o.Devices)
		if err != nil {
			return nil, err
		}
		sources = append(sources, ports)
	}
	if o.has(SourceHost) {
		sources = append(sources, capture.Context(o.Procfs, o.Sysfs))
	}
	return append(sources, o.lustreSources()...), nil
}

// companions are what the leader records for the whole job.
func (o Options) companions() []companion {
	all := slices.Concat(o.fabricCompanions(), o.lustreCompanions(), o.pushCompanions())
	if o.has(SourceSched) {
		all = append(all, &schedulerWatch{})
	}
	return all
}
