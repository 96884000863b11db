package fabriclab

import (
	"fmt"
	"strings"
)

// FatTree is a simulated two-level tree with one cable from every leaf to
// every spine. Everything is counted from 1: host h is "node000h", on leaf
// LeafOf(h); a leaf has its hosts on its first ports and then the spines; port
// l of a spine leads to leaf l.
type FatTree struct {
	Leaves, Spines, HostsPerLeaf int
	// Rates gives the cables of some hosts a rate other than "4xHDR".
	Rates map[int]string
}

// Node is a simulated node.
type Node struct {
	Name string // a host's description is its name and " mlx5_0"
	GUID uint64
	// ID is what ibsim calls it.
	ID string
}

// PortGUID is the GUID that ibsim gives to the first port of an adapter.
func (n Node) PortGUID() uint64 { return n.GUID + 1 }

func node(kind, name string, guid uint64) Node {
	return Node{name, guid, fmt.Sprintf("%s-%016x", kind, guid)}
}

// Host is host number h.
func Host(h int) Node { return node("H", fmt.Sprintf("node%04d", h), 0x0200000000000000+uint64(h)<<4) }

// Leaf is leaf number l.
func Leaf(l int) Node { return node("S", fmt.Sprintf("leaf%02d", l), 0x0200000100000000+uint64(l)<<4) }

// Spine is spine number s.
func Spine(s int) Node {
	return node("S", fmt.Sprintf("spine%02d", s), 0x0200000200000000+uint64(s)<<4)
}

// Hosts is the number of hosts.
func (f FatTree) Hosts() int { return f.Leaves * f.HostsPerLeaf }

// LeafOf gives the leaf of host h and the port on it.
func (f FatTree) LeafOf(h int) (leaf, port int) {
	return (h-1)/f.HostsPerLeaf + 1, (h-1)%f.HostsPerLeaf + 1
}

// Uplink is the port of any leaf that leads to spine s.
func (f FatTree) Uplink(s int) int { return f.HostsPerLeaf + s }

// EachPort calls visit for both ends of every cable.
func (f FatTree) EachPort(visit func(n Node, port int)) {
	for h := 1; h <= f.Hosts(); h++ {
		leaf, port := f.LeafOf(h)
		visit(Host(h), 1)
		visit(Leaf(leaf), port)
	}
	for l := 1; l <= f.Leaves; l++ {
		for s := 1; s <= f.Spines; s++ {
			visit(Leaf(l), f.Uplink(s))
			visit(Spine(s), l)
		}
	}
}

// String gives the tree as ibnetdiscover would print it, which ibsim reads.
// Host h has LID h, and the leaves and spines follow. Hosts come first, so
// that clients attach to host 1 unless told otherwise.
func (f FatTree) String() string {
	var b strings.Builder
	leafLID := func(l int) int { return f.Hosts() + l }
	spineLID := func(s int) int { return f.Hosts() + f.Leaves + s }
	rate := func(h int) string {
		if r, ok := f.Rates[h]; ok {
			return r
		}
		return "4xHDR"
	}
	head := func(n Node, ports, lid int) {
		fmt.Fprintf(&b, "\nswitchguid=0x%x(%x)\nSwitch\t%d %q\t\t# %q enhanced port 0 lid %d lmc 0\n", n.GUID, n.GUID, ports, n.ID, n.Name, lid)
	}
	trunk := func(port int, far Node, farPort, farLID int) {
		fmt.Fprintf(&b, "[%d]\t%q[%d]\t\t# %q lid %d 4xHDR\n", port, far.ID, farPort, far.Name, farLID)
	}
	for h := 1; h <= f.Hosts(); h++ {
		n := Host(h)
		l, port := f.LeafOf(h)
		fmt.Fprintf(&b, "\ncaguid=0x%x\nCa\t1 %q\t\t# \"%s mlx5_0\"\n", n.GUID, n.ID, n.Name)
		fmt.Fprintf(&b, "[1](%x) \t%q[%d]\t\t# lid %d lmc 0 %q lid %d %s\n", n.PortGUID(), Leaf(l).ID, port, h, Leaf(l).Name, leafLID(l), rate(h))
	}
	for l := 1; l <= f.Leaves; l++ {
		head(Leaf(l), f.HostsPerLeaf+f.Spines, leafLID(l))
		for port := 1; port <= f.HostsPerLeaf; port++ {
			h := (l-1)*f.HostsPerLeaf + port
			fmt.Fprintf(&b, "[%d]\t%q[1](%x) \t\t# \"%s mlx5_0\" lid %d %s\n", port, Host(h).ID, Host(h).PortGUID(), Host(h).Name, h, rate(h))
		}
		for s := 1; s <= f.Spines; s++ {
			trunk(f.Uplink(s), Spine(s), l, spineLID(s))
		}
	}
	for s := 1; s <= f.Spines; s++ {
		head(Spine(s), f.Leaves, spineLID(s))
		for l := 1; l <= f.Leaves; l++ {
			trunk(l, Leaf(l), f.Uplink(s), leafLID(l))
		}
	}
	return b.String()
}
