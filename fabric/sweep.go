package fabric

import (
	"context"
	"slices"
	"time"

	"github.com/ibprof/ibprof/fabric/internal/model"
)

// job is what one sweep is to read, on whichever subnets that is.
type job struct {
	model.Request
	// peerOf gives the last known peer of a port that may have left the topology.
	peerOf func(PortID) PortID
}

// sweep carries out a plan. If a LID has moved, it refreshes the topology and
// reads the ports concerned again, so that they do not miss this sweep.
func (s *Sweeper) sweep(ctx context.Context, plan func() job) (*Sweep, error) {
	sweep := &Sweep{Start: s.options.Now()}
	j := plan()
	moved, err := s.pass(ctx, j, sweep)
	if err != nil {
		return nil, err
	}
	refreshed := false
	for _, n := range moved {
		refreshed = s.tryRefresh(ctx, n, time.Time{}) || refreshed
	}
	if budget := j.Budget - sweep.Datagrams; refreshed && (j.Budget == 0 || budget > 0) {
		j = plan()
		read := make(map[PortID]bool, len(sweep.Readings))
		for _, r := range sweep.Readings {
			read[r.PortID] = true
		}
		j.Ports = slices.DeleteFunc(slices.Clone(j.Ports), func(id PortID) bool { return read[id] })
		j.Budget, sweep.Missing = max(budget, 0), nil
		if _, err := s.pass(ctx, j, sweep); err != nil {
			return nil, err
		}
	}
	sweep.End = s.options.Now()
	return sweep, nil
}

// pass reads each subnet's share of a job, and returns those where a LID has
// moved. Each subnet gets an equal share of what is left of budget and time.
func (s *Sweeper) pass(ctx context.Context, j job, into *Sweep) (moved []*subnet, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	shares := s.share(j, into)
	var failure error
	working, budget := 0, j.Budget
	for i, share := range shares {
		r := model.Request{Ports: share.ports, Watched: j.Watched, Details: s.options.Details}
		if j.Budget > 0 {
			r.Budget = max(budget/(len(shares)-i), 1)
		}
		result, err := share.read(ctx, r, len(shares)-i)
		if err != nil {
			failure = err
			result = model.Result{}
			for _, id := range share.ports {
				result.Missing = append(result.Missing, Missing{Port: id, Reason: NoAnswer})
			}
		} else {
			working++
		}
		hasMoved := slices.ContainsFunc(result.Missing, func(m Missing) bool { return m.Reason == Moved })
		if hasMoved {
			moved = append(moved, share.subnet)
		}
		if (result.Changed || hasMoved) && share.doubted.IsZero() {
			share.doubted = s.options.Now()
		}
		if budget -= result.Datagrams; result.Datagrams == 0 {
			budget -= r.Budget // the reader does not count
		}
		absorb(into, result)
	}
	if failure != nil {
		s.opened = time.Time{} // open the ports anew for the next sweep
		if working == 0 {
			return nil, failure
		}
		s.options.Log.Warn("cannot sweep one of this host's subnets", "error", failure)
	}
	return moved, nil
}

func absorb(into *Sweep, result model.Result) {
	if len(into.Readings) == 0 {
		into.Readings = result.Readings
	} else {
		into.Readings = append(into.Readings, result.Readings...)
	}
	into.Missing = append(into.Missing, result.Missing...)
	into.Datagrams += result.Datagrams
}

// share is the ports of a job that are on one subnet.
type share struct {
	*subnet
	ports []PortID
}

// read takes the given fraction of the time that ctx has left.
func (h share) read(ctx context.Context, r model.Request, parts int) (model.Result, error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(parts))
	defer cancel()
	return h.Read(ctx, h.index, r)
}

// share deals a job's ports to the subnets, and settles those on none.
func (s *Sweeper) share(j job, into *Sweep) []share {
	shares := make([]share, len(s.subnets))
	for _, id := range j.Ports {
		switch i := slices.IndexFunc(s.subnets, func(n *subnet) bool { return n.index.Port(id) != nil }); {
		case i >= 0:
			shares[i].subnet, shares[i].ports = s.subnets[i], append(shares[i].ports, id)
		case s.all.CableDown(id, j.peerOf(id)):
			into.Readings = append(into.Readings, Reading{Time: s.options.Now(), PortID: id, State: Down})
		default:
			into.Missing = append(into.Missing, Missing{Port: id, Reason: Gone})
		}
	}
	return slices.DeleteFunc(shares, func(h share) bool { return h.subnet == nil })
}
