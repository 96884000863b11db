//go:build lab

package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/internal/lab/product"
)

// BenchmarkNodeHourOnDisk gives the sizes from which the manual works out a
// cluster's day: one node's hour, with eight busy NDR ports and the host's context.
func BenchmarkNodeHourOnDisk(b *testing.B) {
	const words, packets = 12_500_000_000, 12_500_000_000 / 1024
	sh := product.NewShell(b)
	h := hurry(b, sh, &busyPorts{limits: [5]uint64{words, words, packets, packets, 1e6}}, capture.Context("/proc", "/sys"))
	h.run(3599)
	b.ReportMetric(float64(h.Order().Size)/1e3, "journal-kB")
	h.stop()
	sh.Run("merge", "s")
	for _, pattern := range []string{"s/*.*", "s/hosts/*/*"} {
		paths, _ := filepath.Glob(filepath.Join(sh.Dir, pattern))
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(info.Size())/1e3, info.Name()+"-kB")
		}
	}
	b.ReportMetric(0, "ns/op")
}
