package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/fabricstore"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/trust"
)

// fabricWatch is the companion that sweeps the fabric: a job's part of it, or
// in a site recorder all of it.
type fabricWatch struct {
	sweeper *fabric.Sweeper
	store   *fabricstore.Writer
	trouble fabricTrouble
	// topology is the one from which the part is cut, or that the site has stored.
	topology *fabric.Topology

	hosts fabricHosts
	part  *fabric.Part
	// stale says that more is known of the hosts than the part shows.
	stale bool
	// tried holds the ports of the last sweep.
	tried map[fabric.PortID]bool
}

func (w *fabricWatch) follow(ctx context.Context, l *leader, ready func()) {
	// Only under hooks does nobody wait for the last sweep.
	grace := min(l.Options.Wait/3, 5*time.Second)
	if l.Hook != nil {
		grace = l.Options.Wait
	}
	work, cancel := fabricGrace(ctx, grace)
	defer cancel()
	defer func() {
		if w.sweeper != nil {
			w.sweeper.Close()
		}
	}()
	w.store = fabricstore.NewWriter(l.session)
	sweeps := time.NewTicker(l.Options.Fabric.Interval)
	defer sweeps.Stop()
	goOn := w.round(work, l)
	ready()
	// Hosts ship within moments of the start, and are looked for less and less often.
	for pause := 50 * time.Millisecond; goOn; {
		var look <-chan time.Time
		if w.part != nil && pause < l.Options.Fabric.Interval && (len(w.hosts.pending) > 0 || w.hosts.unplaced(l, w.part)) {
			look = time.After(pause)
		}
		select {
		case <-ctx.Done():
			if w.topology != nil {
				w.round(work, l)
			}
			return
		case <-sweeps.C:
			goOn = w.round(work, l)
		case <-look:
			if pause *= 2; w.locate(work, l) == nil && slices.ContainsFunc(w.part.Ports, func(id fabric.PortID) bool { return !w.tried[id] }) {
				goOn = w.round(work, l)
			}
		}
	}
}

// round sweeps once, and reports whether it is worth doing so again.
func (w *fabricWatch) round(ctx context.Context, l *leader) bool {
	var err error
	if w.sweeper == nil {
		o := l.Options.Fabric
		o.CacheDir = fabricCache(l)
		w.sweeper, err = o.Sweeper(l.Options.Sysfs, l.log)
	}
	if err == nil && l.isSite() {
		w.trouble.report(l, w.sweepSite(ctx, l))
		return true
	} else if err == nil {
		err = w.sweepJob(ctx, l)
	}
	if w.tried != nil && err != nil {
		l.note("fabric-sweep", fmt.Sprintf("A sweep of the fabric failed: %v.", err))
		return true
	}
	// The host's own note says that it has no adapter.
	if !errors.Is(err, fabric.ErrNoAdapter) || !slices.Equal(l.Options.Sources, AllSources()) {
		w.trouble.report(l, err)
	}
	lasting := []error{fabric.ErrNoAdapter, fabric.ErrRoCE, fabric.ErrNoLibrary, fabric.ErrPrivilege}
	return l.isSite() || !slices.ContainsFunc(lasting, func(cause error) bool { return errors.Is(err, cause) })
}

// fabricCache is the folder in which jobs share topologies, or none.
func fabricCache(l *leader) string {
	dir := l.Options.Fabric.CacheDir
	switch {
	case dir == "" && l.isSite():
		return ""
	case dir == "" && l.Hook != nil:
		dir = filepath.Join(filepath.Dir(l.Hook.CacheDir), ".fabric")
	case dir == "":
		return filepath.Join(l.Options.Spool, "fabric")
	}
	if l.Hook != nil {
		root, err := trust.OpenDir(dir, 0o700)
		if err != nil {
			l.log.Warn("cannot share the fabric's topology, so each job discovers it anew", "folder", dir, "error", err)
			return ""
		}
		root.Close()
	}
	return dir
}

func (w *fabricWatch) sweepSite(ctx context.Context, l *leader) error {
	// Old data goes first, so that a full disk mends itself.
	if err := fabricstore.Forget(l.session, series.At(time.Now().Add(-l.Options.Keep))); err != nil {
		l.log.Warn("cannot remove old sweeps of the fabric", "error", err)
	}
	snapshot, err := w.sweeper.Sweep(ctx)
	if err != nil {
		return err
	}
	if t := snapshot.Topology; w.topology == nil || t != w.topology && !reflect.DeepEqual(t.Nodes, w.topology.Nodes) {
		site := fabricstore.Site{Interval: series.Of(l.Options.Fabric.Interval), Topology: t}
		if err := fabricstore.WriteSite(l.session, series.At(snapshot.Sweep.Start), site); err != nil {
			return err
		}
	}
	w.topology = snapshot.Topology
	return w.store.Add(snapshot.Sweep)
}

func (w *fabricWatch) sweepJob(ctx context.Context, l *leader) (err error) {
	if w.topology == nil {
		if w.topology, err = w.sweeper.Topology(ctx); err != nil {
			return err
		}
		// An earlier leader of this job knew the cables that have failed since.
		w.part, _ = fabricstore.ReadPart(l.session)
	}
	if err := w.locate(ctx, l); err != nil {
		return err
	}
	wanted := *w.part
	if w.tried == nil && w.hosts.unplaced(l, w.part) {
		wanted.Ports = allPortsAfter(wanted.Ports, w.topology)
	}
	sweep, err := w.sweeper.SweepPart(ctx, &wanted)
	if err != nil {
		return err
	}
	w.tried = make(map[fabric.PortID]bool, len(sweep.Readings))
	for _, id := range w.part.Ports {
		w.tried[id] = true
	}
	sweep.Missing = slices.DeleteFunc(sweep.Missing, func(m fabric.Missing) bool { return !w.tried[m.Port] })
	for i := range sweep.Readings {
		w.tried[sweep.Readings[i].PortID] = true
	}
	return w.store.Add(sweep)
}

// allPortsAfter adds all other ports to a list, the switches' first, so that what is
// left of the budget gives a starting point to hosts that are found later.
func allPortsAfter(ports []fabric.PortID, t *fabric.Topology) []fabric.PortID {
	listed := make(map[fabric.PortID]bool, len(ports))
	for _, id := range ports {
		listed[id] = true
	}
	ports = slices.Clone(ports)
	for _, switches := range []bool{true, false} {
		for _, n := range t.Nodes {
			for _, p := range n.Ports {
				if id := (fabric.PortID{Node: n.GUID, Port: p.Number}); (n.Kind == fabric.Switch) == switches && !listed[id] {
					ports = append(ports, id)
				}
			}
		}
	}
	return ports
}

// locate brings the job's part up to date with its hosts. It keeps to the
// topology of the job's start, which has the cables that have failed since,
// unless that lacks a host.
func (w *fabricWatch) locate(ctx context.Context, l *leader) error {
	inherited := w.part != nil && w.hosts.hosts == nil
	if w.stale = w.hosts.learn(l, time.Second) && !inherited || w.stale; !w.stale && w.part != nil {
		return nil
	}
	part := fabric.PartOf(w.topology, w.hosts.list())
	if w.hosts.lost(part) && w.sweeper != nil {
		if fresh, err := w.sweeper.Locate(ctx, w.hosts.list()); err == nil && len(fresh.Unmatched) < len(part.Unmatched) {
			part = fresh
		}
	}
	if err := fabricstore.WritePart(l.session, part); err != nil {
		return err
	}
	w.part, w.stale = part, false
	return nil
}

func (w *fabricWatch) conclude(ctx context.Context, l *leader) {
	var err error
	if w.sweeper = nil; w.part != nil {
		err = w.locate(ctx, l)
	}
	if err = errors.Join(err, w.store.Join()); err != nil {
		l.log.Warn("cannot finish the fabric's tables", "error", err)
	}
}
