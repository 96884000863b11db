package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/fabric/internal/model"
)

// Host is one of a job's hosts, with the ports that it has reported. With
// none, it is looked for by its name.
type Host struct {
	Name  string
	Ports []HostPort
}

// HostPort is an InfiniBand port as its host knows it.
type HostPort struct {
	Device string
	Port   uint8
	// GUID is the port's: the lower half of gids/0.
	GUID GUID
}

// End is a port with the names by which people know it.
type End struct {
	PortID
	// Name is the node's. One that several nodes share has the GUID added.
	Name string `json:"node"`
	Kind Kind   `json:"kind"`
	// Host and Device are set on the ports of a job's hosts; Device if known.
	Host   string `json:"host,omitzero"`
	Device string `json:"device,omitzero"`
}

// String gives "host/device:port" where both are known, and else "node:port".
func (e End) String() string {
	switch {
	case e.Node == 0:
		return "unknown"
	case e.Host != "" && e.Device != "":
		return fmt.Sprintf("%s/%s:%d", e.Host, e.Device, e.Port)
	default:
		return fmt.Sprintf("%s:%d", e.Name, e.Port)
	}
}

// Member is a port of one of a job's hosts.
type Member struct {
	End
	// ByName is set if only a node's description ties the port to the host.
	// Descriptions are free text, and may be out of date.
	ByName bool `json:"by_name,omitzero"`
}

// directory names the ports of a topology.
type directory struct {
	*model.Index
	shared  map[string]bool
	members map[PortID]End
}

func newDirectory(t *Topology, members []Member) *directory {
	d := &directory{Index: model.NewIndex(t), shared: map[string]bool{}, members: map[PortID]End{}}
	for i := range t.Nodes {
		label := t.Nodes[i].Label()
		_, d.shared[label] = d.shared[label]
	}
	for _, m := range members {
		d.members[m.PortID] = m.End
	}
	return d
}

func (d *directory) name(n *Node) string {
	if label := n.Label(); d.shared[label] {
		return fmt.Sprintf("%s (%v)", label, n.GUID)
	}
	return n.Label()
}

func (d *directory) end(id PortID) End {
	if e, ok := d.members[id]; ok {
		return e
	}
	if n := d.Node(id.Node); n != nil {
		return End{PortID: id, Name: d.name(n), Kind: n.Kind}
	}
	if id.Node == 0 {
		return End{}
	}
	return End{PortID: id, Name: id.Node.String()}
}

// peer is the other end of a port's cable, or zero.
func (d *directory) peer(id PortID) PortID {
	if p := d.Port(id); p != nil {
		return p.Peer
	}
	return PortID{}
}

// Match finds the ports of hosts in a topology, and names the hosts that have none.
func Match(t *Topology, hosts []Host) (members []Member, unmatched []string) {
	return newDirectory(t, nil).match(hosts)
}

// match finds the hosts' ports, by GUID wherever a host has reported any. Its
// name counts only for a host without: a GUID that is not in the topology
// proves that a port with a fitting description is another one.
func (d *directory) match(hosts []Host) (members []Member, unmatched []string) {
	byGUID, byName := map[GUID]PortID{}, map[string][]PortID{}
	for id, p := range d.Ports() {
		if n := d.Node(id.Node); n.Kind == Adapter {
			byGUID[cmp.Or(p.GUID, id.Node)] = id
			for _, host := range hostNames(n) {
				byName[host] = append(byName[host], id)
			}
		}
	}
	taken := map[PortID]bool{}
	add := func(id PortID, host, device string, guessed bool) {
		if !taken[id] {
			taken[id] = true
			e := d.end(id)
			e.Host, e.Device = host, device
			members = append(members, Member{e, guessed})
		}
	}
	hasGUID := func(h Host) bool { return slices.ContainsFunc(h.Ports, func(p HostPort) bool { return p.GUID != 0 }) }
	found := map[string]bool{}
	for _, h := range hosts {
		for _, p := range h.Ports {
			if id, ok := byGUID[p.GUID]; ok {
				add(id, h.Name, p.Device, false)
				found[h.Name] = true
			}
		}
	}
	for _, h := range hosts {
		if !hasGUID(h) {
			for _, id := range byName[shortName(h.Name)] {
				add(id, h.Name, deviceOf(d.Node(id.Node)), true)
				found[h.Name] = true
			}
		}
		if !found[h.Name] {
			unmatched = append(unmatched, h.Name)
		}
	}
	return members, unmatched
}

// hostNames gives the hosts that an adapter's description and mapped name may
// stand for: their first words, unless those are a factory's.
func hostNames(n *Node) []string {
	var names []string
	for _, text := range []string{n.Name, n.Description} {
		first, _, _ := strings.Cut(strings.TrimSpace(text), " ")
		name := shortName(first)
		if name != "" && name != "localhost" && !strings.Contains(text, "Mellanox Technologies") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func shortName(host string) string {
	short, _, _ := strings.Cut(host, ".")
	return strings.ToLower(short)
}

// deviceOf reads the device from a description such as "node1 mlx5_0". The
// "HCA-1" of older ones is no device's name.
func deviceOf(n *Node) string {
	if words := strings.Fields(n.Description); len(words) == 2 && !strings.HasPrefix(words[1], "HCA") {
		return words[1]
	}
	return ""
}

// isHostPort tells a host's adapter from the one inside a switch.
func isHostPort(n *Node) bool {
	return n != nil && n.Kind == Adapter && !strings.Contains(n.Description, "Aggregation Node")
}
