package fabric

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ibprof/ibprof/fabric/internal/model"
)

// Placement is how a job's hosts lie in the fabric.
type Placement struct {
	Leaves []Leaf `json:"leaves"`
	// FewestLeaves is the least on which this fabric could hold the job. A host
	// whose rails go to several leaves is taken to need as many anywhere.
	FewestLeaves int `json:"fewest_leaves"`
	// Hops is how many switches lie between the two hosts that are farthest
	// apart, by their nearest rails: 1 within a leaf, 0 for a single host.
	Hops int `json:"hops"`
}

// Leaf is a switch with some of a job's hosts on it.
type Leaf struct {
	GUID GUID   `json:"guid"`
	Name string `json:"name"`
	// JobPorts of its HostPorts lead to the job's hosts.
	JobPorts  int `json:"job_ports"`
	HostPorts int `json:"host_ports"`
	// Transit is set if traffic between other leaves of the job may pass
	// through this one, as in a torus or a dragonfly.
	Transit bool `json:"transit,omitzero"`
}

func (f *footprint) placement() Placement {
	jobPorts := map[int]int{}
	leavesOf := map[string][]int{} // by host
	for _, m := range f.members {
		if leaf, ok := f.leafOf(m); ok {
			jobPorts[leaf]++
			if !slices.Contains(leavesOf[m.Host], leaf) {
				leavesOf[m.Host] = append(leavesOf[m.Host], leaf)
			}
		}
	}
	p := Placement{Hops: f.hops(leavesOf)}
	counted := map[int]bool{}
	for _, leaf := range f.leaves {
		n := f.graph.Switches[leaf]
		p.Leaves = append(p.Leaves, Leaf{n.GUID, f.name(n), jobPorts[leaf], f.hostPorts(leaf), f.transit[leaf]})
		if !counted[leaf] {
			subnet := f.spreads[leaf]
			for _, at := range subnet.Order {
				counted[at] = true
			}
			p.FewestLeaves += f.fewestLeaves(subnet, jobPorts, leavesOf)
		}
	}
	return p
}

func (f *footprint) hostPorts(at int) (count int) {
	for _, p := range f.graph.Switches[at].Ports {
		if isHostPort(f.Node(p.Peer.Node)) {
			count++
		}
	}
	return count
}

// fewestLeaves fills one subnet's largest leaves with the job's ports there.
func (f *footprint) fewestLeaves(subnet model.Spread, jobPorts map[int]int, leavesOf map[string][]int) int {
	rails := math.MaxInt
	for _, leaves := range leavesOf {
		here := 0
		for _, leaf := range leaves {
			if subnet.Distance[leaf] != model.Unreachable {
				here++
			}
		}
		if here > 0 {
			rails = min(rails, here)
		}
	}
	var sizes []int
	var ports, inUse int
	for _, at := range subnet.Order {
		sizes = append(sizes, f.hostPorts(at))
		ports += jobPorts[at]
		inUse += min(jobPorts[at], 1)
	}
	slices.Sort(sizes)
	perRail := 0
	for left := (ports + rails - 1) / rails; left > 0 && perRail < len(sizes); perRail++ {
		left -= sizes[len(sizes)-1-perRail]
	}
	return min(perRail*rails, inUse)
}

func (f *footprint) hops(leavesOf map[string][]int) int {
	// Hosts on the same leaves are equally far from all others.
	groups := map[string][]int{}
	for _, leaves := range leavesOf {
		slices.Sort(leaves)
		groups[fmt.Sprint(leaves)] = leaves
	}
	most := 0
	if len(leavesOf) > len(groups) {
		most = 1
	}
	all := slices.Collect(maps.Values(groups))
	for i, a := range all {
		for _, b := range all[:i] {
			most = max(most, f.nearest(a, b)+1)
		}
	}
	return most
}

// nearest is the least distance between two sets of leaves, or Unreachable.
func (f *footprint) nearest(a, b []int) int {
	least := model.Unreachable
	for _, from := range a {
		distance := f.spreads[from].Distance
		for _, to := range b {
			if d := distance[to]; d != model.Unreachable && (least == model.Unreachable || d < least) {
				least = d
			}
		}
	}
	return least
}
