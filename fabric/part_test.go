package fabric_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ibprof/ibprof/fabric"
)

func (b *builder) label(id fabric.PortID) string {
	return fmt.Sprintf("%s:%d", b.Nodes[(id.Node-b.base)/16-1].Description, id.Port)
}

func TestPartOfAJobOnTwoLeaves(t *testing.T) {
	b := tree(0, 3, 2, 2)
	part := fabric.PartOf(&b.Topology, b.hosts("h1", "h4"))
	var links, ports []string
	for _, l := range part.Links {
		links = append(links, b.label(l.From)+map[bool]string{true: "*"}[l.Traced])
	}
	for _, id := range part.Ports {
		ports = append(ports, b.label(id))
	}
	// LID 4 goes by spine 1 and LID 1 by spine 2.
	if got, want := strings.Join(links, " "), "h1:1* l1:1* h4:1* l2:2* l1:3* l1:4 l2:3 l2:4* s1:1 s1:2* s2:1* s2:2"; got != want {
		t.Errorf("links\n got %s\nwant %s", got, want)
	}
	if got, want := strings.Join(ports, " "), "l1:1 l1:3 l1:4 l2:2 l2:3 l2:4 l1:2 l2:1 s1:1 s1:2 s2:1 s2:2 h1:1 h4:1 s1:3 s2:3"; got != want {
		t.Errorf("ports\n got %s\nwant %s", got, want)
	}
	if err := part.Topology.Validate(); err != nil || len(part.Topology.Nodes) != 9 {
		t.Errorf("the part's topology has %d nodes: %v", len(part.Topology.Nodes), err)
	}
	var stored fabric.Part
	if err := json.Unmarshal(must(json.Marshal(part))(t), &stored); err != nil || !cmp.Equal(part, &stored) {
		t.Errorf("through JSON: %v\n%s", err, cmp.Diff(part, &stored))
	}
}

func TestPlacement(t *testing.T) {
	// Four hosts with two rails each, two hosts to a pair of leaves.
	rails := newBuilder(0)
	for _, name := range []string{"spine", "r1a", "r2a", "r1b", "r2b"} {
		if rails.add(fabric.Switch, name); name != "spine" {
			rails.cable(name, "spine")
			rails.add(fabric.Adapter, name+" Mellanox Technologies Aggregation Node")
			rails.cable(name, name+" Mellanox Technologies Aggregation Node")
		}
	}
	for i, unit := range "aabb" {
		host := fmt.Sprint("h", i+1)
		rails.add(fabric.Adapter, host)
		rails.cable(host, "r1"+string(unit))
		rails.cable(host, "r2"+string(unit))
	}
	plain := tree(0, 4, 2, 3)
	for _, c := range []struct {
		b                    *builder
		hosts                string
		leaves, fewest, hops int
	}{
		{plain, "h1", 1, 1, 0}, {plain, "h1 h2 h3", 1, 1, 1}, {plain, "h1 h4 h7", 3, 1, 3}, {plain, "h1 h2 h3 h4", 2, 2, 3}, {plain, "", 0, 0, 0},
		{rails, "h1", 2, 2, 0}, {rails, "h1 h2", 2, 2, 1}, {rails, "h1 h3", 4, 2, 3}, {rails, "h1 h2 h3", 4, 4, 3},
	} {
		p := fabric.PartOf(&c.b.Topology, c.b.hosts(strings.Fields(c.hosts)...)).Placement
		if len(p.Leaves) != c.leaves || p.FewestLeaves != c.fewest || p.Hops != c.hops {
			t.Errorf("%s: %+v, want %d leaves, %d at fewest, %d hops", c.hosts, p, c.leaves, c.fewest, c.hops)
		}
	}
}

func TestHostsMatchByGUIDAndOnlyThenByName(t *testing.T) {
	b := tree(0, 1, 1, 6)
	for host, description := range map[string]string{
		"h1": "beta mlx5_0", "h2": "alpha mlx5_0", "h3": "Gamma.example.org mlx5_3", "h4": "localhost HCA-1", "h5": "delta HCA-1",
		"h6": "MT4129 ConnectX7   Mellanox Technologies",
	} {
		b.node(host).Description = description
	}
	reported := func(guid fabric.GUID) []fabric.HostPort {
		return []fabric.HostPort{{Device: "ib0", Port: 1, GUID: guid}}
	}
	part := fabric.PartOf(&b.Topology, []fabric.Host{
		{Name: "alpha", Ports: reported(b.port("h1", 1).GUID)}, // whatever the descriptions say
		{Name: "gamma"}, {Name: "localhost"}, {Name: "MT4129"},
		{Name: "delta", Ports: reported(0xdead)},
	})
	var got []string
	for _, m := range part.Members {
		got = append(got, fmt.Sprint(m.End, " ", uint64(m.Node/16), m.ByName))
	}
	if !slices.Equal(got, []string{"alpha/ib0:1 1 false", "gamma/mlx5_3:1 3 true"}) || !slices.Equal(part.Unmatched, []string{"localhost", "MT4129", "delta"}) {
		t.Errorf("members %q, unmatched %q", got, part.Unmatched)
	}
}

// On any graph, a link is the job's just if it is on a shortest path between
// two of its leaves, by the distances of Floyd and Warshall.
func TestShortestPathsOnRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size, far = 7, 100
		b := newBuilder(0)
		var distance [size][size]int
		for i := range size {
			b.add(fabric.Switch, fmt.Sprint("s", i))
			for j := range size {
				distance[i][j] = far * min(max(i-j, j-i), 1)
			}
		}
		for _, pair := range rapid.SliceOfN(rapid.IntRange(0, size*size-1), 0, 14).Draw(t, "cables") {
			if i, j := pair/size, pair%size; i != j {
				b.cable(fmt.Sprint("s", i), fmt.Sprint("s", j))
				distance[i][j], distance[j][i] = 1, 1
			}
		}
		for n := range size * size * size {
			k, i, j := n/size/size, n/size%size, n%size
			distance[i][j] = min(distance[i][j], distance[i][k]+distance[k][j])
		}
		leaves := rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 1, 4, rapid.ID).Draw(t, "leaves")
		var hosts []string
		for _, leaf := range leaves {
			hosts = append(hosts, fmt.Sprint("h", leaf))
			b.add(fabric.Adapter, fmt.Sprint("h", leaf))
			b.cable(fmt.Sprint("h", leaf), fmt.Sprint("s", leaf))
		}
		links := fabric.PartOf(&b.Topology, b.hosts(hosts...)).Links
		for i := range size {
			for _, p := range b.Nodes[i].Ports {
				j := int(p.Peer.Node/16) - 1
				want := j >= size || slices.ContainsFunc(leaves, func(from int) bool {
					return slices.ContainsFunc(leaves, func(to int) bool {
						return distance[from][i]+1+distance[j][to] == distance[from][to] && distance[from][to] < far
					})
				})
				id := fabric.PortID{Node: b.Nodes[i].GUID, Port: p.Number}
				if got := slices.ContainsFunc(links, func(l fabric.Link) bool { return l.From == id }); got != want {
					t.Fatalf("%s in the part: %v", b.label(id), got)
				}
			}
		}
	})
}

func TestTrace(t *testing.T) {
	for _, c := range []struct {
		name    string
		damage  func(*builder)
		outcome fabric.Outcome
		problem string
	}{
		{"whole", func(*builder) {}, fabric.Reached, ""},
		{"loop", func(b *builder) { b.node("s1").Routes[4] = 1 }, fabric.Loop, "s1 sends LID 4 back to l1"},
		{"hole", func(b *builder) { b.node("s1").Routes[4] = fabric.NoRoute }, fabric.Hole, "s1 has no route to LID 4"},
		{"empty port", func(b *builder) { b.node("s1").Routes[4] = 30 }, fabric.Hole, "s1 sends LID 4 out of port 30, which leads nowhere"},
		{"wrong host", func(b *builder) { b.node("l2").Routes[4] = 1 }, fabric.Hole, "l2 sends LID 4 to h3:1, which is not its owner"},
		{"no table", func(b *builder) { b.node("l2").Routes = nil }, fabric.Untraced, "the forwarding table of l2 is not known for LID 4"},
		{"no LID", func(b *builder) { b.port("h4", 1).LID = 0 }, fabric.Untraced, "h4:1 has no LID"},
	} {
		b := tree(0, 2, 2, 2)
		c.damage(b)
		if r := must(fabric.Trace(&b.Topology, "h1", "h4"))(t)[0]; r.Outcome != c.outcome || r.Problem != c.problem || len(r.Shortest) != 6 {
			t.Errorf("%s: %s, %q, %d links on shortest paths", c.name, r.Outcome, r.Problem, len(r.Shortest))
		}
		if part := fabric.PartOf(&b.Topology, b.hosts("h1", "h4")); len(part.Links) != 12 {
			t.Errorf("%s: the part has %d links", c.name, len(part.Links))
		}
	}
}

func TestRouteText(t *testing.T) {
	b := tree(0, 2, 2, 2)
	b.node("s1").Description = "s1\x1b[2J"
	var got strings.Builder
	if err := must(fabric.Trace(&b.Topology, "H1.cluster", b.port("h4", 1).GUID.String()))(t).WriteText(&got); err != nil {
		t.Fatal(err)
	}
	want := `h1:1 -> h4:1: reached
  h1:1         ->  l1:1         4xHDR
  l1:3         ->  s1\x1b[2J:1  4xHDR
  s1\x1b[2J:2  ->  l2:3         4xHDR
  l2:2         ->  h4:1         4xHDR
  Adaptive routing may use any of 6 links on shortest paths.
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
	if _, err := fabric.Trace(&b.Topology, "h1", "h99"); err == nil || !strings.Contains(err.Error(), `"h99"`) {
		t.Errorf("unknown host: %v", err)
	}
}
