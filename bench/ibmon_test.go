//go:build lab

package bench

import (
	"bufio"
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/internal/lab/product"
)

// BenchmarkIBmonAggregate needs IBmon's aggregate.py, whose path is in
// IBPROF_AGGREGATE_PY, and pandas for the system's Python.
func BenchmarkIBmonAggregate(b *testing.B) {
	script := os.Getenv("IBPROF_AGGREGATE_PY")
	if script == "" {
		b.Fatal("set IBPROF_AGGREGATE_PY to monitoring/ibmon/aggregate.py of github.com/inf0rmatiker/omniscient")
	}
	sh := product.NewShell(b)
	writeIBmonCaptures(b, sh.Dir, hostCount(256))
	total, seed := filepath.Join(sh.Dir, "bench_total_aggregate.ibmon.csv"), maphash.MakeSeed()
	for b.Loop() {
		ours, _ := spend(b, sh.Command("ibmon", "aggregate", sh.Dir, "bench"))
		want := takeIBmonAggregates(b, total, seed)
		theirs, _ := spend(b, exec.Command("/usr/bin/python3", script, sh.Dir, "bench", "--log-level=ERROR"))
		if !maps.Equal(want, takeIBmonAggregates(b, total, seed)) {
			b.Fatal("the two total aggregates differ")
		}
		showBeside(b, "ibprof", ours, "aggregate.py", theirs)
	}
}

// writeIBmonCaptures simulates an hour of four busy ports a host.
func writeIBmonCaptures(b *testing.B, dir string, hosts int) {
	b.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	for port := range 4 * hosts {
		text := []byte("timestamp,PortXmitData,PortRcvData,PortXmitPkts,PortRcvPkts,PortXmitWait\n")
		for i := range 3600 {
			sent, received := random.IntN(3e9), random.IntN(3e9)
			text = fmt.Appendf(text, "%d,%d,%d,%d,%d,%d\n", i, sent, received, sent/1000, received/1000, random.IntN(1e6))
		}
		name := fmt.Sprintf("node%04d_mlx5_%d_%d_bench.ibmon.csv", port/4, port%4, port+1)
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			b.Fatal(err)
		}
	}
}

// takeIBmonAggregates hashes each column of the total, and removes all aggregates.
func takeIBmonAggregates(b *testing.B, total string, seed maphash.Seed) map[string]uint64 {
	b.Helper()
	f, err := os.Open(total)
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, 64<<20)
	lines.Scan()
	names := strings.Split(lines.Text(), ",")
	hashes := make([]uint64, len(names))
	for lines.Scan() {
		for j, cell := range strings.Split(lines.Text(), ",") {
			hashes[j] = hashes[j]*31 + maphash.String(seed, cell)
		}
	}
	byName := map[string]uint64{}
	for j, name := range names {
		byName[name] = hashes[j]
	}
	written, _ := filepath.Glob(filepath.Join(filepath.Dir(total), "*_aggregate.ibmon.csv"))
	for _, path := range written {
		if err := os.Remove(path); err != nil {
			b.Fatal(err)
		}
	}
	return byName
}
