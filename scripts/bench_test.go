package scripts_test

import (
	"os/exec"
	"testing"
	"time"
)

// BenchmarkPrologOverhead compares the script around a program that does nothing
// with the least that a shell script can do.
func BenchmarkPrologOverhead(b *testing.B) {
	timed := func(args ...string) time.Duration {
		cmd := exec.Command("/bin/sh", args...)
		cmd.Env = []string{"IBPROF_BIN=/bin/true"}
		start := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	var script, bare time.Duration
	for b.Loop() {
		script += timed("slurm/prolog")
		bare += timed("-c", "/bin/true; exit 0")
	}
	b.ReportMetric((script-bare).Seconds()*1000/float64(b.N), "added-ms/op")
	b.ReportMetric(float64(script)/float64(bare), "times-bare")
}
