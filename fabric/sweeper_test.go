package fabric_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/fabric/internal/mad"
	"github.com/ibprof/ibprof/fabric/internal/native"
)

func reasons(s *fabric.Sweep) map[fabric.PortID]fabric.Reason {
	got := map[fabric.PortID]fabric.Reason{}
	for _, m := range s.Missing {
		got[m.Port] = m.Reason
	}
	return got
}

func TestDiscoveryAndSweepKeepToTheLimitsAndOnlyGet(t *testing.T) {
	n := newFakeNet(tree(0, 6, 3, 20))
	snapshot := must(n.sweeper(t, fabric.Options{InFlight: 9, PerDevice: 3, Details: true}).Snapshot(t.Context()))(t)
	if diff := cmp.Diff(&n.Topology, snapshot.Topology, cmpopts.IgnoreTypes(time.Time{})); diff != "" {
		t.Errorf("(-built +discovered):\n%s", diff)
	}
	if got := len(snapshot.Sweep.Readings); got != 2*(120+18) {
		t.Errorf("%d readings", got)
	}
	if n.sets != 0 || n.mostInFlight != 9 || n.mostToOne != 3 || n.mostSMP != 4 {
		t.Errorf("%d sets; at most %d in flight, %d to one device, %d of subnet management", n.sets, n.mostInFlight, n.mostToOne, n.mostSMP)
	}
}

func TestCapabilityMasksDecideWhatIsAskedAndKept(t *testing.T) {
	const wide = 1<<40 + 2
	for _, c := range []struct {
		name                        string
		mask                        uint16
		mask2                       uint32
		perPort                     int
		data, unicast, symbol, wait uint64 // zero for absent
	}{
		{"32 bits, no wait", 0, 0, 1, 2, 0, 2, 0},
		{"64-bit data without unicast", 0x1400, 0, 2, wide, 0, 2, 2},
		{"EDR adapter", 0x5a00, 0, 2, wide, wide, 2, 2},
		{"EDR switch", 0x5300, 2, 1, wide, wide, wide, wide},
		{"wide errors, no wait", 0x0200, 2, 1, wide, wide, wide, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newFakeNet(tree(0, 1, 1, 2))
			n.mask, n.mask2 = c.mask, c.mask2
			s := n.sweeper(t, fabric.Options{})
			must(s.Sweep(t.Context()))(t)
			queries := 0
			n.onSend = func(d *[mad.Size]byte) {
				if d[1] == 0x04 {
					queries++
				}
			}
			r := readingOf(t, must(s.Sweep(t.Context()))(t).Sweep, n.id("h2", 1))
			for name, want := range map[string]uint64{"xmit_words": c.data, "unicast_rcv_packets": c.unicast, "symbol_error": c.symbol, "xmit_wait": c.wait} {
				if v, ok := r.Counters.Get(name); v.Raw != want || ok != (want != 0) || v.Wide != (want == wide) {
					t.Errorf("%s: %+v, %v; want %d", name, v, ok, want)
				}
			}
			if queries != 6*c.perPort {
				t.Errorf("%d queries for 6 ports", queries)
			}
		})
	}
}

func TestMKey(t *testing.T) {
	n := newFakeNet(tree(0, 1, 1, 2))
	n.mkey = 0x1122334455667788
	if _, err := n.sweeper(t, fabric.Options{}).Sweep(t.Context()); !errors.Is(err, fabric.ErrNoManagement) || n.open != 0 {
		t.Errorf("without the key: %v, and %d ports left open", err, n.open)
	}
	if s := must(n.sweeper(t, fabric.Options{MKey: n.mkey}).Sweep(t.Context()))(t).Sweep; len(s.Readings) != 6 {
		t.Error(s.Shortfall())
	}
}

func TestALIDThatMovesAtAnyMomentNeverMixesPortsUp(t *testing.T) {
	for moment := range 70 {
		n := newFakeNet(tree(0, 2, 1, 3))
		s := n.sweeper(t, fabric.Options{})
		must(s.Sweep(t.Context()))(t)
		count := 0
		n.onSend = func(*[mad.Size]byte) {
			if count++; count == moment+1 {
				n.swapLIDs("h2", "h5")
			}
		}
		for range 3 {
			sweep := must(s.Sweep(t.Context()))(t).Sweep
			for _, r := range sweep.Readings {
				if v, _ := r.Counters.Get("symbol_error"); v.Raw != uint64(r.Node/16) {
					t.Fatalf("moved at datagram %d: node %d has the counters of node %d", moment, r.Node/16, v.Raw)
				}
			}
			if len(sweep.Readings) != 16 {
				t.Fatalf("moved at datagram %d: %s", moment, sweep.Shortfall())
			}
		}
	}
}

func TestASilentSwitchCostsFewDatagramsAndOnlyItsOwnPorts(t *testing.T) {
	n := newFakeNet(tree(0, 2, 1, 30))
	s := n.sweeper(t, fabric.Options{})
	healthy := must(s.Sweep(t.Context()))(t).Sweep
	n.mute[n.node("l2").GUID] = true
	sweep := must(s.Sweep(t.Context()))(t).Sweep
	if got := reasons(sweep); len(got) != 31 || got[n.id("l2", 17)] != fabric.NoAnswer || len(sweep.Readings) != len(healthy.Readings)-31 {
		t.Error(sweep.Shortfall())
	}
	// 2 for each of 93 ports, 62 LID checks, and a handful for the silent switch.
	if sweep.Datagrams > 2*93+62+20 {
		t.Errorf("%d datagrams", sweep.Datagrams)
	}
}

func TestTheDeadlineKeepsWhatAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newFakeNet(tree(0, 2, 1, 3))
		n.mute[n.node("h4").GUID], n.swallow = true, true
		sweep := must(n.sweeper(t, fabric.Options{Timeout: time.Second, QueryTimeout: time.Minute}).Sweep(t.Context()))(t).Sweep
		want := map[fabric.PortID]fabric.Reason{n.id("h4", 1): fabric.Deadline}
		if took := sweep.End.Sub(sweep.Start); !cmp.Equal(reasons(sweep), want) || len(sweep.Readings) != 15 || took > 1100*time.Millisecond {
			t.Errorf("after %v: %s", took, sweep.Shortfall())
		}
	})
}

func TestFiveHundredJobsCauseOneDiscovery(t *testing.T) {
	n := newFakeNet(tree(0, 5, 2, 4))
	o := fabric.Options{CacheDir: t.TempDir(), NodeNameMap: os.DevNull}
	var jobs sync.WaitGroup
	for i := range 500 {
		host := fmt.Sprint("h", i%20+1)
		jobs.Go(func() {
			s := fabric.SweeperOn(o, func() []native.Port { return []native.Port{n.attach(host)} })
			defer s.Close()
			if part, err := s.Locate(t.Context(), n.hosts(host)); err != nil || len(part.Members) != 1 {
				t.Errorf("%s: %v", host, err)
			}
		})
	}
	jobs.Wait()
	if files := must(os.ReadDir(o.CacheDir))(t); n.discoveries != 1 || len(files) != 1 {
		t.Errorf("%d discoveries left %v", n.discoveries, files)
	}
}

func TestTheTopologyIsRefreshedWhenStaleOrContradicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newFakeNet(tree(0, 2, 2, 2))
		s := n.sweeper(t, fabric.Options{})
		step := func(pause time.Duration, discoveries int, state fabric.State) {
			t.Helper()
			time.Sleep(pause)
			sweep := must(s.Sweep(t.Context()))(t).Sweep
			for _, id := range []fabric.PortID{n.id("l2", 2), n.id("h4", 1)} {
				if got := readingOf(t, sweep, id).State; got != state || n.discoveries != discoveries || len(sweep.Readings) != 16 {
					t.Fatalf("%v is %s after %d discoveries, want %s after %d; %s", id, got, n.discoveries, state, discoveries, sweep.Shortfall())
				}
			}
		}
		step(0, 1, fabric.Active)
		step(29*time.Minute, 1, fabric.Active)
		step(2*time.Minute, 2, fabric.Active)
		n.setDown("l2", 2, true)
		step(time.Minute, 2, fabric.Down)
		step(time.Minute, 2, fabric.Down)
		step(2*time.Minute, 3, fabric.Down) // now it has left the topology
		step(10*time.Minute, 3, fabric.Down)
		step(time.Hour, 4, fabric.Down)
		n.setDown("l2", 2, false)
		if got := reasons(must(s.Sweep(t.Context()))(t).Sweep); len(got) != 2 || got[n.id("h4", 1)] != fabric.Returned {
			t.Errorf("when the cable is back: %v", got)
		}
		step(5*time.Minute, 5, fabric.Active)
		if n.open != 1 {
			t.Errorf("%d ports are open", n.open)
		}
	})
}

func TestADeviceThatNeverAnswersCausesOneMoreDiscovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newFakeNet(tree(0, 2, 1, 2))
		n.mute[n.node("h3").GUID] = true
		s := n.sweeper(t, fabric.Options{})
		for range 25 {
			must(s.Sweep(t.Context()))(t)
			time.Sleep(time.Minute)
		}
		if n.discoveries != 2 {
			t.Errorf("%d discoveries", n.discoveries)
		}
	})
}

func TestAJobSeesItsCableGoAndComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newFakeNet(tree(0, 2, 2, 2))
		s := n.sweeper(t, fabric.Options{})
		part := must(s.Locate(t.Context(), n.hosts("h1", "h3")))(t)
		a := fabric.NewAnalysis(part)
		for minute := range 20 {
			n.setDown("l2", 4, minute >= 2 && minute < 10)
			a.Add(must(s.SweepPart(t.Context(), part))(t))
			time.Sleep(time.Minute)
		}
		if o := a.Summary().Outages; len(o) != 1 || o[0].At.String() != "l2:4" || o[0].Drops != 1 || o[0].StillDown {
			t.Errorf("%+v", o)
		}
	})
}

func TestLocateLooksAgainForAHostThatHasBooted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newFakeNet(tree(0, 2, 1, 2))
		n.setDown("h4", 1, true)
		s := n.sweeper(t, fabric.Options{})
		if part := must(s.Locate(t.Context(), n.hosts("h4")))(t); len(part.Unmatched) != 1 || n.discoveries != 1 {
			t.Errorf("unmatched %v after %d discoveries", part.Unmatched, n.discoveries)
		}
		n.setDown("h4", 1, false)
		time.Sleep(5 * time.Minute)
		if part := must(s.Locate(t.Context(), n.hosts("h4")))(t); len(part.Unmatched) != 0 {
			t.Error("still unmatched")
		}
	})
}

func TestTheSweeperOutlivesADriverReload(t *testing.T) {
	n := newFakeNet(tree(0, 1, 1, 2))
	s := n.sweeper(t, fabric.Options{})
	must(s.Sweep(t.Context()))(t)
	n.broken = true
	for range 2 {
		if _, err := s.Sweep(t.Context()); err == nil || !strings.Contains(err.Error(), "the device is gone") {
			t.Errorf("got %v", err)
		}
	}
	n.broken = false
	if sweep := must(s.Sweep(t.Context()))(t).Sweep; len(sweep.Readings) != 6 || n.open != 1 {
		t.Errorf("%d readings, %d open ports", len(sweep.Readings), n.open)
	}
}

func TestSubnetsWithTheSameLIDsStayApart(t *testing.T) {
	a, b := newFakeNet(tree(0, 2, 1, 2)), newFakeNet(tree(0x1000, 2, 1, 2))
	b.extra[b.id("h3", 1)] = 100
	o := fabric.Options{CacheDir: t.TempDir(), NodeNameMap: os.DevNull}
	s := fabric.SweeperOn(o, func() []native.Port { return []native.Port{a.attach("h1"), a.attach("h2"), b.attach("h1")} })
	defer s.Close()
	snapshot := must(s.Sweep(t.Context()))(t)
	if len(snapshot.Sweep.Readings) != 24 || a.discoveries != 1 || a.open != 1 || b.discoveries != 1 {
		t.Errorf("%d readings; %d and %d discoveries", len(snapshot.Sweep.Readings), a.discoveries, b.discoveries)
	}
	for net, want := range map[*fakeNet]uint64{a: 3, b: 103} {
		if v, _ := readingOf(t, snapshot.Sweep, net.id("h3", 1)).Counters.Get("xmit_wait"); v.Raw != want {
			t.Errorf("wait is %d, want %d", v.Raw, want)
		}
	}
	if routes := must(fabric.Trace(snapshot.Topology, "h1", "h3"))(t); len(routes) != 2 || routes[1].To.PortID != b.id("h3", 1) {
		t.Errorf("%+v", routes)
	}
	if p := must(s.Locate(t.Context(), []fabric.Host{{Name: "h1"}, {Name: "h3"}}))(t).Placement; len(p.Leaves) != 4 || p.FewestLeaves != 2 || p.Hops != 3 {
		t.Errorf("%+v", p)
	}
}

func TestNoBudgetIsOverrunAndNoPortIsForgotten(t *testing.T) {
	for budget := 1; budget < 200; budget += 7 {
		n := newFakeNet(tree(0, 4, 2, 4))
		n.mute[n.node("s1").GUID] = true // its retries count too
		s := n.sweeper(t, fabric.Options{Budget: budget})
		part := must(s.Locate(t.Context(), n.hosts("h1", "h9")))(t)
		before := n.sent
		sweep := must(s.SweepPart(t.Context(), part))(t)
		if sent := n.sent - before; sent > budget || sent != sweep.Datagrams || len(sweep.Readings)+len(sweep.Missing) != 22 {
			t.Fatalf("budget %d: sent %d, counted %d; %s", budget, sent, sweep.Datagrams, sweep.Shortfall())
		}
		for _, m := range sweep.Missing {
			if ownLeaf := m.Port.Node == n.node("l1").GUID || m.Port.Node == n.node("l3").GUID; ownLeaf && budget > 45 {
				t.Fatalf("budget %d: an own leaf is %s", budget, m.Reason)
			}
		}
	}
}

func TestClearFullSendsOneSetForOneCounter(t *testing.T) {
	n := newFakeNet(tree(0, 1, 1, 2))
	s, port := n.sweeper(t, fabric.Options{}), n.id("h2", 1)
	n.extra[port] = 0xffff - 2
	for _, name := range []string{"xmit_wait", "xmit_words", "no_such_counter"} {
		if err := s.ClearFull(t.Context(), port, name); !errors.Is(err, fabric.ErrNotFull) || n.sets != 0 {
			t.Errorf("%s: %v, %d sets", name, err, n.sets)
		}
	}
	var selected string
	n.onSend = func(d *[mad.Size]byte) {
		if d[3] == 0x02 {
			selected += fmt.Sprintf("%x %x", d[65:68], d[82])
		}
	}
	if err := s.ClearFull(t.Context(), port, "link_downed"); err != nil || selected != "010004 0" {
		t.Errorf("%v; port and masks: %s", err, selected)
	}
	n.swapLIDs("h1", "h2")
	if err := s.ClearFull(t.Context(), port, "link_downed"); err == nil || n.sets != 1 {
		t.Errorf("after its LID moved: %v, %d sets", err, n.sets)
	}
}

// BenchmarkScale shows time and memory for each port, on simulated subnets in
// memory. They should not grow with the subnet, but for the first sweep's
// forwarding tables, which have an entry for every switch and LID.
func BenchmarkScale(b *testing.B) {
	for _, leaves := range []int{25, 100, 250} {
		n := newFakeNet(tree(0, leaves, 40, 40))
		ports := float64(2 * leaves * 80)
		for _, first := range []bool{true, false} {
			b.Run(fmt.Sprintf("hosts=%d/first=%v", 40*leaves, first), func(b *testing.B) {
				s := n.sweeper(b, fabric.Options{})
				sweep := map[bool]func(context.Context) (*fabric.Snapshot, error){true: s.Snapshot, false: s.Sweep}[first]
				must(sweep(b.Context()))(b)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					must(sweep(b.Context()))(b)
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/ports, "ns/port")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N)/ports, "B/port")
			})
		}
		b.Run(fmt.Sprintf("hosts=%d/part", 40*leaves), func(b *testing.B) {
			var names []string
			for h := range 40 * leaves {
				names = append(names, fmt.Sprint("h", h+1))
			}
			for hosts := n.hosts(names...); b.Loop(); {
				fabric.PartOf(&n.Topology, hosts)
			}
		})
	}
}
