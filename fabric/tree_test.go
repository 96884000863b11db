package fabric_test

import (
	"fmt"

	"github.com/ibprof/ibprof/fabric"
)

var hdr = fabric.Rate{Lanes: 4, Speed: fabric.HDR}

// builder makes simulated topologies. A node's GUID and LID follow from the
// order in which it was added.
type builder struct {
	fabric.Topology
	base   fabric.GUID
	byName map[string]int
}

func newBuilder(base fabric.GUID) *builder { return &builder{base: base, byName: map[string]int{}} }

func (b *builder) add(kind fabric.Kind, name string) {
	b.byName[name] = len(b.Nodes)
	b.Nodes = append(b.Nodes, fabric.Node{GUID: b.base + fabric.GUID(len(b.Nodes)+1)*16, Kind: kind, Description: name})
}

func (b *builder) node(name string) *fabric.Node { return &b.Nodes[b.byName[name]] }

func (b *builder) id(name string, port int) fabric.PortID {
	return fabric.PortID{Node: b.node(name).GUID, Port: uint8(port)}
}

func (b *builder) port(name string, port int) *fabric.Port { return b.node(name).Port(uint8(port)) }

// cable joins the next free ports of two nodes.
func (b *builder) cable(x, y string) {
	ids := map[string]fabric.PortID{x: b.id(x, len(b.node(x).Ports)+1), y: b.id(y, len(b.node(y).Ports)+1)}
	for near, far := range map[string]string{x: y, y: x} {
		n := b.node(near)
		p := fabric.Port{Number: ids[near].Port, GUID: n.GUID, LID: uint16(b.byName[near] + 1), State: fabric.Active, Peer: ids[far], Rate: hdr, Best: hdr}
		if n.Kind != fabric.Switch {
			p.GUID += fabric.GUID(p.Number)
		}
		n.Ports = append(n.Ports, p)
	}
}

// hosts gives each named adapter as a host that has reported its port GUIDs.
func (b *builder) hosts(names ...string) (hosts []fabric.Host) {
	for _, name := range names {
		h := fabric.Host{Name: name}
		for _, p := range b.node(name).Ports {
			h.Ports = append(h.Ports, fabric.HostPort{Device: "mlx5_0", Port: p.Number, GUID: p.GUID})
		}
		hosts = append(hosts, h)
	}
	return hosts
}

// tree has hosts h1…, which have the LIDs 1…, on the first ports of leaves
// l1…, whose next ports lead to the spines s1…. LID n goes by spine n mod spines + 1.
func tree(base fabric.GUID, leaves, spines, hostsPerLeaf int) *builder {
	b := newBuilder(base)
	hosts := leaves * hostsPerLeaf
	for _, group := range []struct {
		kind   fabric.Kind
		prefix string
		count  int
	}{{fabric.Adapter, "h", hosts}, {fabric.Switch, "l", leaves}, {fabric.Switch, "s", spines}} {
		for i := range group.count {
			b.add(group.kind, fmt.Sprint(group.prefix, i+1))
		}
	}
	for h := range hosts {
		b.cable(fmt.Sprint("h", h+1), fmt.Sprint("l", h/hostsPerLeaf+1))
	}
	for l := range leaves {
		for s := range spines {
			b.cable(fmt.Sprint("l", l+1), fmt.Sprint("s", s+1))
		}
	}
	for i := hosts; i < len(b.Nodes); i++ {
		routes := []byte{fabric.NoRoute}
		for h := range hosts {
			switch leaf := h / hostsPerLeaf; {
			case i >= hosts+leaves:
				routes = append(routes, byte(leaf+1))
			case i == hosts+leaf:
				routes = append(routes, byte(h%hostsPerLeaf+1))
			default:
				routes = append(routes, byte(hostsPerLeaf+(h+1)%spines+1))
			}
		}
		b.Nodes[i].Routes = routes
	}
	return b
}
