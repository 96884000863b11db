//go:build lab

package fabric_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/lab"
	sim "github.com/ibprof/ibprof/internal/lab/fabriclab"
)

func TestLabRealOutputParsesWhole(t *testing.T) {
	for name, marker := range map[string]string{
		"ibnetdiscover/loginoff-sx6036.topo": "\n[", "ibnetdiscover/topograph-ndr.topo": "\n[",
		"ibnetdiscover-p/avakas-subnet0.txt": "' - '", "ibnetdiscover-p/plafrim-subnet0.txt": "' - '",
	} {
		var log strings.Builder
		path := lab.Sample(t, name)
		topology := must(sweeper(t, fabric.Options{Files: []string{path}, Log: slog.New(slog.NewTextHandler(&log, nil))}).Topology(t.Context()))(t)
		ports := 0
		for _, n := range topology.Nodes {
			ports += len(n.Ports)
		}
		if want := strings.Count(string(must(os.ReadFile(path))(t)), marker); ports != want || log.Len() > 0 || topology.Validate() != nil {
			t.Errorf("%s: %d ports, want %d; %s", name, ports, want, log.String())
		}
	}
	s := must(sweeper(t, fabric.Options{Files: []string{lab.Sample(t, "ibqueryerrors/infinilog/counters-ca.txt")}}).Sweep(t.Context()))(t)
	got := shown(readingOf(t, s.Sweep, fabric.PortID{Node: 0xe41d2d03007c1820, Port: 2}), "xmit_words", "symbol_error")
	if got != "19182100903731 ?" || s.Topology.Nodes[0].Kind != fabric.Switch || s.Topology.Nodes[1].Kind != fabric.Adapter {
		t.Errorf("%s in %+v", got, s.Topology)
	}
}

func TestLabRealTablesTrace(t *testing.T) {
	for _, name := range []string{"avakas-subnet0", "plafrim-subnet0"} {
		files := append(must(filepath.Glob(lab.Sample(t, "ibroute/"+name)+"/*"))(t), lab.Sample(t, "ibnetdiscover-p/"+name+".txt"))
		topology := must(sweeper(t, fabric.Options{Files: files}).Topology(t.Context()))(t)
		var hosts []string
		for _, n := range topology.Nodes {
			if n.Kind == fabric.Adapter {
				hosts = append(hosts, n.GUID.String())
			}
		}
		var longest fabric.Route
		for i, to := range hosts {
			r := must(fabric.Trace(topology, hosts[(7*i+1)%len(hosts)], to))(t)[0]
			if r.Outcome != fabric.Reached {
				t.Errorf("%s: %s: %s", name, r.Outcome, r.Problem)
			} else if len(r.Hops) > len(longest.Hops) {
				longest = r
			}
		}
		// Send the longest route back from its second switch, and then nowhere.
		node := func(guid fabric.GUID) *fabric.Node {
			return &topology.Nodes[slices.IndexFunc(topology.Nodes, func(n fabric.Node) bool { return n.GUID == guid })]
		}
		second, lid := longest.Hops[1].To, node(longest.To.Node).Ports[0].LID
		for exit, want := range map[byte]fabric.Outcome{second.Port: fabric.Loop, fabric.NoRoute: fabric.Hole} {
			node(second.Node).Routes[lid] = exit
			if r := must(fabric.Trace(topology, longest.From.Node.String(), longest.To.Node.String()))(t)[0]; r.Outcome != want {
				t.Errorf("%s: %s, want a %s", name, r.Outcome, want)
			}
		}
	}
}

// TestLabChild is the program that the tests below run: one sweep, and Exit.
func TestLabChild(t *testing.T) {
	if os.Getenv("IBPROF_TEST_CHILD") == "" {
		return
	}
	if os.Getenv("IBPROF_TEST_CHILD") == "nobody" {
		if err := syscall.Setuid(65534); err != nil {
			t.Fatal(err)
		}
	}
	_, err := fabric.NewSweeper(fabric.Options{DiagsDir: os.DevNull}).Sweep(t.Context())
	fmt.Print(err)
	fabric.Exit(7)
}

func runChild(t *testing.T, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	cmd.Args = append(cmd.Args, must(os.Executable())(t), "-test.run=^TestLabChild$")
	cmd.Env, cmd.Dir = append(os.Environ(), env...), t.TempDir()
	out, err := cmd.Output()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || exit.ExitCode() != 7 {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestLabExitGivesTheSimulatorItsPlaceBack(t *testing.T) {
	l := sim.Start(t, smallTree().String())
	for h := range 12 { // it has ten
		if got := runChild(t, exec.Command("env"), append(l.EnvAt(sim.Host(h+1)), "IBPROF_TEST_CHILD=root")...); got != "<nil>" {
			t.Fatalf("run %d: %s", h, got)
		}
	}
}

// The real library meets a made-up adapter, in a mount namespace of its own.
func TestLabObstaclesOfTheNativeReader(t *testing.T) {
	const setUp = `set -e
		mount -t tmpfs none /sys/class; mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3
		[ "$LAYER" ] || exec "$@"
		d=/sys/class/infiniband/mlx5_0; p=$d/ports/1; u=/sys/class/infiniband_mad
		mkdir -p $p/gids $p/pkeys $u/umad0 /dev/infiniband
		echo '1: CA' >$d/node_type; echo "$LAYER" >$p/link_layer; echo "$STATE" >$p/state; echo 0xffff >$p/pkeys/0
		for f in lid sm_lid sm_sl lid_mask_count phys_state rate cap_mask; do echo 5 >$p/$f; done
		echo fe80:0000:0000:0000:0002:c903:00f9:bfa1 >$p/gids/0
		echo 5 >$u/abi_version; echo mlx5_0 >$u/umad0/ibdev; echo 1 >$u/umad0/port
		install -m 600 /dev/null /dev/infiniband/umad0
		[ -z "$HIDE" ] || mount --bind /dev/null "$HIDE"
		exec "$@"`
	library := must(filepath.EvalSymlinks(must(filepath.Glob("/usr/lib/*/libibumad.so.3"))(t)[0]))(t)
	for _, c := range []struct {
		env  string
		want error
	}{
		{"", fabric.ErrNoAdapter},
		{"LAYER=Ethernet STATE=4", fabric.ErrRoCE},
		{"LAYER=Ethernet STATE=4 HIDE=" + library, fabric.ErrRoCE},
		{"LAYER=InfiniBand STATE=1", fabric.ErrLinkDown},
		{"LAYER=InfiniBand STATE=2", fabric.ErrNoSubnetManager},
		{"LAYER=InfiniBand STATE=4 IBPROF_TEST_CHILD=nobody", fabric.ErrPrivilege},
		{"LAYER=InfiniBand STATE=4 HIDE=" + library, fabric.ErrNoLibrary},
		{"LAYER=InfiniBand STATE=4", fabric.ErrNoManagement},
	} {
		env := append([]string{"IBPROF_TEST_CHILD=root"}, strings.Fields(c.env)...)
		if got := runChild(t, exec.Command(lab.Program(t, "unshare"), "-m", "sh", "-c", setUp, "sh"), env...); got != c.want.Error() {
			t.Errorf("%s: %s", c.env, got)
		}
	}
}
