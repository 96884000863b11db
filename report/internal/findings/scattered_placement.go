package findings

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/units"
)

// scatteredPlacement reports a job that lies on more leaves, or farther apart,
// than its size needs, and sends across them. It judges one compute rail, the
// busiest: a host with eight rails touches eight leaves by right.
func (q *inquiry) scatteredPlacement() {
	if !q.swept() || len(q.Fabric.Part.Unmatched) > 0 || !slices.ContainsFunc(q.hosts, func(h *host) bool { return q.enough(h.seen) }) {
		return
	}
	place := fabric.PartOf(q.Fabric.Part.Topology, q.busiestRail()).Placement
	leaves, fewest := float64(len(place.Leaves)), float64(place.FewestLeaves)
	const throughOneSpine = 3
	tooFar := place.Hops > throughOneSpine && place.FewestLeaves <= q.mostUnderOneSpine(place)
	if fewest == 0 || leaves < q.limits.Scatter*fewest && !tooFar {
		return
	}
	sent, left := q.leaving(place)
	if left < q.limits.Crossing*sent || left < q.limits.TrafficFloor*q.whole().seconds() {
		return
	}
	f := Finding{Code: ScatteredPlacement, Severity: Warning, Area: Fabric, Actor: User,
		Message: fmt.Sprintf("The job lay on %d leaves, up to %d switches apart, where %d would hold it. At least %s of its traffic left its leaf.",
			len(place.Leaves), place.Hops, place.FewestLeaves, units.Percent(left/sent)),
		Advice: "Ask for a compact allocation: --switches in Slurm, or place=group in PBS. It matters most to jobs that wait on short messages.",
		Evidence: []Figure{countOf("leaves", "leaves", leaves), countOf("fewest_leaves", "leaves needed", fewest),
			countOf("hops", "switches apart", float64(place.Hops)), shareOf("crossing", "left its leaf, at least", left/sent)}}
	if q.Job.ID != "" {
		f.Subjects = []string{"job:" + q.Job.ID}
	}
	weakenIfShared(&f, q.hosts)
	q.report(span{}, f)
}

// busiestRail gives each host with its port on the compute rail that carried
// most, and its other ports on the same leaf, which take room there too.
func (q *inquiry) busiestRail() []fabric.Host {
	type rail struct {
		device string
		port   uint8
	}
	f, loads := q.Fabric, map[rail]uint64{}
	var busiest rail
	for _, l := range f.Links {
		if p, r := q.portAt(l.From), (rail{l.From.Device, l.From.Port}); p != nil && p.role == computeRole {
			if loads[r] += l.Bytes.Value; loads[r] > loads[busiest] {
				busiest = r
			}
		}
	}
	guids := portGUIDs(f.Part.Topology)
	leafOf, ports := map[string]fabric.GUID{}, map[string][]fabric.HostPort{}
	for _, l := range f.Links {
		if l.From.Host != "" && (rail{l.From.Device, l.From.Port}) == busiest {
			leafOf[l.From.Host] = l.To.Node
		}
	}
	for _, l := range f.Links {
		if leaf, on := leafOf[l.From.Host]; on && leaf == l.To.Node {
			ports[l.From.Host] = append(ports[l.From.Host], fabric.HostPort{Device: l.From.Device, Port: l.From.Port, GUID: guids[l.From.PortID]})
		}
	}
	var hosts []fabric.Host
	for _, h := range q.hosts {
		if len(ports[h.Name]) > 0 {
			hosts = append(hosts, fabric.Host{Name: h.Name, Ports: ports[h.Name]})
		}
	}
	return hosts
}

func leafSet(place fabric.Placement) map[fabric.GUID]bool {
	is := map[fabric.GUID]bool{}
	for _, leaf := range place.Leaves {
		is[leaf.GUID] = true
	}
	return is
}

// mostUnderOneSpine counts the job's leaves that one switch joins: so many at
// least can be had three switches apart.
func (q *inquiry) mostUnderOneSpine(place fabric.Placement) (most int) {
	isLeaf, under := leafSet(place), map[fabric.GUID][]fabric.GUID{}
	for _, l := range q.Fabric.Links {
		if isLeaf[l.From.Node] && l.To.Kind == fabric.Switch && !slices.Contains(under[l.To.Node], l.From.Node) {
			under[l.To.Node] = append(under[l.To.Node], l.From.Node)
			most = max(most, len(under[l.To.Node]))
		}
	}
	return most
}

// leaving gives what the job's hosts sent into its leaves, and how much of that
// at least went on to other switches: all that did, less all that others sent in.
func (q *inquiry) leaving(place fabric.Placement) (sent, left float64) {
	isLeaf := leafSet(place)
	if slices.ContainsFunc(place.Leaves, func(l fabric.Leaf) bool { return l.Transit }) {
		return 0, 0
	}
	for _, l := range q.Fabric.Links {
		bytes := float64(l.Bytes.Value)
		switch {
		case isLeaf[l.From.Node] && l.To.Kind == fabric.Switch:
			left += bytes
		case !isLeaf[l.To.Node] || l.From.Kind == fabric.Switch:
		case l.From.Host != "":
			sent += bytes
		case l.Bytes.Known:
			left -= bytes
		default:
			return 0, 0
		}
	}
	return sent, min(left, sent)
}

func portGUIDs(t *fabric.Topology) map[fabric.PortID]fabric.GUID {
	guids := map[fabric.PortID]fabric.GUID{}
	for _, n := range t.Nodes {
		for _, p := range n.Ports {
			guids[fabric.PortID{Node: n.GUID, Port: p.Number}] = p.GUID
		}
	}
	return guids
}
