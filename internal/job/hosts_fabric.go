package job

import (
	"maps"
	"slices"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/fabricstore"
	"github.com/ibprof/ibprof/internal/record"
)

// fabricHosts learns the ports of a job's hosts from their first shipments.
type fabricHosts struct {
	hosts map[string]fabric.Host
	// pending have not shipped yet, and are known only by name.
	pending []string
}

// learn looks for hosts that have shipped since the last time, for at most a
// while, and reports whether it knows more than before.
func (h *fabricHosts) learn(l *leader, patience time.Duration) (more bool) {
	deadline := time.Now().Add(patience)
	if h.hosts == nil {
		h.hosts = map[string]fabric.Host{}
	}
	names := l.Manifest.Job.Nodes
	if len(names) == 0 {
		names, _ = l.session.HostNames() // the next look may do better
		names = append(names, l.Options.Host)
	}
	for _, name := range names {
		if _, known := h.hosts[name]; !known {
			h.hosts[name], h.pending, more = fabric.Host{Name: name}, append(h.pending, name), true
		}
	}
	// A host that is still missing goes to the back, so that it holds up no other.
	for n := len(h.pending); n > 0 && time.Now().Before(deadline); n-- {
		name := h.pending[0]
		if h.pending = h.pending[1:]; h.read(l.session, name) {
			more = true
		} else {
			h.pending = append(h.pending, name)
		}
	}
	return more
}

func (h *fabricHosts) read(s *session.Session, name string) bool {
	parts := s.Host(name, time.Now()).Parts
	if len(parts) > 0 {
		h.hosts[name] = fabricstore.HostOf(name, parts[0].Ports)
	}
	return len(parts) > 0
}

func (h *fabricHosts) list() []fabric.Host {
	return slices.SortedFunc(maps.Values(h.hosts), func(a, b fabric.Host) int { return record.CompareNames(a.Name, b.Name) })
}

// lost reports whether a part lacks a host that has told its GUIDs.
func (h *fabricHosts) lost(part *fabric.Part) bool {
	return slices.ContainsFunc(part.Unmatched, func(name string) bool { return len(h.hosts[name].Ports) > 0 })
}

// unplaced reports whether hosts may yet turn up anywhere in the fabric: those
// that no description names, or those of which there is no list.
func (h *fabricHosts) unplaced(l *leader, part *fabric.Part) bool {
	job := l.Manifest.Job
	return len(job.Nodes) == 0 && (l.Ranks || len(job.Command) == 0) ||
		slices.ContainsFunc(part.Unmatched, func(name string) bool { return slices.Contains(h.pending, name) })
}
