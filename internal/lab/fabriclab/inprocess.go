package fabriclab

import (
	"crypto/rand"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const childVariable = "IBPROF_FABRICLAB_CHILD"

// InProcess lets a test or benchmark read a simulated fabric in its own
// process. The simulator's library has to be there from a process's start, so
// InProcess runs the test again in such a process, takes over its result, and
// returns false. In that process it returns true:
//
//	if !fabriclab.InProcess(t) {
//		return
//	}
//	l := fabriclab.Start(t, tree.String())
//
// The test may start one fabric, and runs in a scratch folder.
func InProcess(t testing.TB) bool {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := []string{"-test.v", "-test.run=" + pattern}
	b, isBenchmark := t.(*testing.B)
	if isBenchmark {
		args = []string{"-test.run=^$", "-test.bench=" + pattern}
	}
	for _, name := range []string{"test.benchtime", "test.gocoverdir"} {
		if f := flag.Lookup(name); f != nil && f.Value.String() != "" {
			args = append(args, "-"+name+"="+f.Value.String())
		}
	}
	// The child times out first, so that its stacks are the ones shown.
	if test, ok := t.(*testing.T); ok {
		if deadline, ok := test.Deadline(); ok {
			args = append(args, "-test.timeout="+(time.Until(deadline)*9/10).String())
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(self, args...)
	child.Dir = t.TempDir()
	child.Env = append(os.Environ(), childVariable+"=1", "LD_PRELOAD="+preload(t), socketVariable+"=ibprof-"+rand.Text()[:12])
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(out), t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	if isBenchmark {
		// One run is all: having called Loop, the benchmark is not run again.
		relayMetrics(b, string(out))
	} else if testing.Verbose() {
		t.Log(string(out))
	}
	return false
}

// relayMetrics reports the figures of a benchmark's result line as b's own.
func relayMetrics(b *testing.B, out string) {
	for b.Loop() {
	}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 4 || !strings.HasSuffix(fields[3], "/op") {
			continue
		}
		for i := 2; i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				b.ReportMetric(value, fields[i+1])
			}
		}
	}
}
