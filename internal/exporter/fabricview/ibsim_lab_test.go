//go:build lab

package fabricview

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/fabriclab"
	"github.com/ibprof/ibprof/internal/lab/promlab"
)

func sweeper(t testing.TB, o fabric.Options) *fabric.Sweeper {
	o.Details, o.Reader = true, fabric.Native
	s := fabric.NewSweeper(o)
	t.Cleanup(s.Close)
	return s
}

func TestOnASimulatedFabric(t *testing.T) {
	if !fabriclab.InProcess(t) {
		return
	}
	l := fabriclab.Start(t, fabriclab.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2}.String())
	leaf, host := fabriclab.Leaf(2), fabriclab.Host(4)
	l.Set(leaf, 2, "PortCounters.SymbolErrorCounter", 65535)
	l.Set(leaf, 2, "PortCounters.LinkDownedCounter", 200)
	l.Set(leaf, 2, "PortCounters.PortXmitDiscards", 6)
	l.Set(leaf, 2, "PortXmitDiscardDetails.PortInactiveDiscards", 5)
	key := func(name string) string {
		return fmt.Sprintf(`infiniband_%s{component="switch",local_guid="%#x",local_name=%q,local_port="2",remote_guid="0x%016x",remote_name="%s mlx5_0",remote_port="1"}`,
			name, leaf.GUID, leaf.Name, host.PortGUID(), host.Name)
	}
	var log bytes.Buffer
	s := sweeper(t, fabric.Options{Log: slog.New(slog.NewTextHandler(&log, nil))})

	reading := open(t, Options{Fabric: s})
	for range 2 {
		got := gather(t, reading)
		got.Expect(t, promlab.Series{
			key("symbolerrorcounter_total"): 65535, key("portinactivediscards_total"): 5, key("portrcverrors_total"): 0,
			key("speed"): 53.125, key("width"): 4, "infiniband_scrape_ok": 1,
		})
		if ports := got.With("infiniband_portxmitdata_total"); len(ports) != 12 {
			t.Errorf("want both ends of 6 cables, got %v", ports)
		}
	}

	resetting := open(t, Options{Fabric: s, Reset: true})
	gather(t, resetting).Expect(t, promlab.Series{key("symbolerrorcounter_total"): 65535, "ibprof_fabric_resets_total": 1})
	gather(t, resetting).Expect(t, promlab.Series{key("symbolerrorcounter_total"): 0, key("linkdownedcounter_total"): 200, key("portxmitdiscards_total"): 6})
	if !strings.Contains(log.String(), "symbol_error") {
		t.Errorf("the reset is not logged:\n%s", &log)
	}

	l.Unlink(leaf, 2)
	lab.Eventually(t, "the pulled cable to show", func() bool {
		return len(gather(t, reading).With("ibprof_fabric_link_down", leaf.Name, `local_port="2"`)) > 0
	})
}

// onLoopback runs infiniband-exporter, which by itself listens on all addresses.
const onLoopback = `import runpy, sys, wsgiref.simple_server as s
make = s.make_server
s.make_server = lambda host, *a, **k: make("127.0.0.1", *a, **k)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")`

// BenchmarkScrape sweeps and scrapes 64 switches and 960 nodes, as Prometheus
// does, with gzip. If IBPROF_INFINIBAND_EXPORTER names that tool's script, it
// takes turns with ibprof, and each of its series must be among ours.
func BenchmarkScrape(b *testing.B) {
	if !fabriclab.InProcess(b) {
		return
	}
	tree := fabriclab.FatTree{Leaves: 48, Spines: 16, HostsPerLeaf: 20}
	l := fabriclab.Start(b, tree.String())
	var commands []string
	tree.EachPort(func(n fabriclab.Node, port int) { // the other tool lists no port without an error
		commands = append(commands, fabriclab.SetCommand(n, port, "PortCounters.PortXmitWait", 1000))
	})
	l.Console(commands...)
	ours := httptest.NewServer(open(b, Options{Fabric: sweeper(b, fabric.Options{})}))
	defer ours.Close()
	series, theirs := promlab.Scrape(b, ours.URL, nil), startPeer(b, l)
	if theirs != "" {
		for key := range promlab.Scrape(b, theirs, nil) {
			if _, ok := series[key]; !ok {
				b.Fatalf("we lack %s", key)
			}
		}
	}
	var peer time.Duration
	count := len(series)
	for b.Loop() {
		fetch(b, ours.URL)
		if theirs != "" {
			b.StopTimer()
			peer += fetch(b, theirs)
			b.StartTimer()
		}
	}
	if b.ReportMetric(float64(count), "series"); theirs != "" {
		b.ReportMetric(float64(peer)/float64(b.Elapsed()), "x-faster")
	}
}

func startPeer(b *testing.B, l *fabriclab.Lab) string {
	script := os.Getenv("IBPROF_INFINIBAND_EXPORTER")
	if script == "" {
		return ""
	}
	port := fmt.Sprint(lab.FreePort(b))
	cmd := l.Command("/usr/bin/python3", "-c", onLoopback, script, "--port", port)
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lab.Eventually(b, script, func() bool { return promlab.Listens("127.0.0.1:" + port) })
	return "http://127.0.0.1:" + port
}

func fetch(b *testing.B, url string) time.Duration {
	start := time.Now()
	answer, err := http.Get(url)
	if err != nil {
		b.Fatal(err)
	}
	defer answer.Body.Close()
	if _, err := io.Copy(io.Discard, answer.Body); err != nil || answer.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v", answer.Status, err)
	}
	return time.Since(start)
}
