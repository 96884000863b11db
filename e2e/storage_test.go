package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/faketree"
	"github.com/ibprof/ibprof/internal/lab/product"
)

func TestWhatWasFlushedSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	sh.Env = append(sh.Env, quick...)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	capture := launch(t, sh.Command("capture", "-o", "s"))
	capture.expect("recording into")
	port.Count(faketree.XmitData, 123)
	awaitSent(t, sh, "s", 492)
	check(t, capture.Process.Kill())
	capture.finish()

	// The kill tore the journal, too.
	journal, err := os.OpenFile(only(t, sh.Spool, "rec-*/journal-0001.arrows"), os.O_APPEND|os.O_WRONLY, 0)
	check(t, err)
	_, err = journal.WriteString("\xff\xff\xff\xff\x80\x01\x00\x00torn")
	check(t, err)
	journal.Close()
	verify := func() {
		r := readReport(t, sh, "s")
		if r.want(t, "xmit_bytes", 492, "gap"); r.Hosts[0].State != "interrupted" {
			t.Errorf("the host is %s", r.Hosts[0].State)
		}
	}
	verify()

	// The next recorder on the node ships what was left.
	next := heldRun(t, sh, "-o", "next")
	lab.Eventually(t, "the old spool to be shipped", func() bool {
		left, _ := filepath.Glob(filepath.Join(sh.Spool, "rec-*"))
		return len(left) == 1
	})
	next.finish()
	check(t, os.RemoveAll(sh.Spool))
	verify()
}

func TestAKilledRunLeavesItsCommandAndItsData(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	run := heldRun(t, sh, "-o", "s")
	port.Count(faketree.XmitData, 9)
	check(t, run.Process.Kill())
	awaitReport(t, sh, "s", "the host to be interrupted", func(h hostReport) bool { return h.State == "interrupted" })
	readReport(t, sh, "s").Hosts[0].want(t, "xmit_bytes", 36)
	_, _ = run.stdin.Write([]byte("still here\n"))
	run.expect("still here")
	run.finish()
	lab.Eventually(t, "the helpers to end", func() bool {
		left, _ := filepath.Glob(filepath.Join(sh.Spool, "*.sock"))
		return len(left) == 0
	})
}

func TestAFullSpoolCostsDetailAndNoTotal(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	sh.Env = append(sh.Env, quick...)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	capture := launch(t, sh.Command("capture", "-o", "s", "--spool-limit", "64kB", "--ship", "1h"))
	capture.expect("recording into")
	// With its session out of reach, the recorder cannot empty its spool.
	check(t, os.Rename(filepath.Join(sh.Dir, "s"), filepath.Join(sh.Dir, "away")))
	size, still := 0, 0
	lab.Eventually(t, "the spool to stop growing", func() bool {
		journals, _ := filepath.Glob(filepath.Join(sh.Spool, "rec-*/journal-*"))
		now := 0
		for _, path := range journals {
			if info, err := os.Stat(path); err == nil {
				now += int(info.Size())
			}
		}
		if still++; now != size || now < 56_000 {
			size, still = now, 0
		}
		return still > 10
	})
	if size > 64_000 {
		t.Errorf("the spool holds %d bytes", size)
	}
	port.Count(faketree.XmitData, 77)
	check(t, os.Rename(filepath.Join(sh.Dir, "away"), filepath.Join(sh.Dir, "s")))
	check(t, capture.Process.Signal(syscall.SIGINT))
	capture.finish()
	host := readReport(t, sh, "s").Hosts[0]
	if host.want(t, "xmit_bytes", 308); host.State != "interrupted" || host.Recorder.Dropped == 0 {
		t.Errorf("the host is %s with %d samples dropped", host.State, host.Recorder.Dropped)
	}
}

func TestExistingDataIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	sh.Run("run", "-o", "s", "true")
	writeFile(t, filepath.Join(sh.Dir, "mine/report.txt"), "my own", 0o644)
	for _, dir := range []string{"s", "mine"} {
		before := contents(t, filepath.Join(sh.Dir, dir))
		for status, args := range map[int][]string{7: {"run", "-o", dir, "sh", "-c", "exit 7"}, 1: {"capture", "-o", dir, "--duration", "1h"}} {
			got := sh.Try(args...)
			if wantText(t, got.Stderr, "never overwritten"); got.Status != status {
				t.Errorf("%q: exit status %d, want %d", args, got.Status, status)
			}
		}
		if !maps.Equal(before, contents(t, filepath.Join(sh.Dir, dir))) {
			t.Errorf("%s was changed", dir)
		}
	}
	if left := contents(t, sh.Spool); len(left) > 0 {
		t.Errorf("the spool holds %d files", len(left))
	}
}

func TestStartAndStopOfTwoHosts(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	sh.Run("stop", "-o", "s")
	sh.Run("start", "-o", "s", "--host", "early")
	sh.Run("start", "-o", "s", "--host", "early")
	port.Count(faketree.XmitData, 100)
	sh.Run("start", "-o", "s", "--host", "late", "--interval", "30ms", "--part-length", "30ms", "--slow-interval", "30ms")
	port.Count(faketree.XmitData, 10)
	if got := sh.Try("stop"); got.Status != 1 {
		t.Errorf("stop chose among two recordings: %+v", got)
	}
	sh.Run("stop", "-o", "s", "--host", "early")
	lab.Eventually(t, "a second part", func() bool {
		_, err := os.Stat(filepath.Join(sh.Dir, "s/hosts/late/samples-0002.parquet"))
		return err == nil
	})
	port.Count(faketree.XmitData, 1)
	sh.Run("stop")
	sh.Run("stop", "-o", "s")

	r := readReport(t, sh, "s")
	r.Hosts[0].want(t, "xmit_bytes", 440)
	r.Hosts[1].want(t, "xmit_bytes", 44)
	r.want(t, "xmit_bytes", 484)
}

func TestMergeGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	page := sh.Run("demo", "-o", "s")
	wantText(t, page, "SIMULATED", "32 hosts")
	for line := range strings.Lines(page) {
		if len([]rune(line)) > 81 {
			t.Errorf("wider than 80 columns: %s", line)
		}
	}
	dir := filepath.Join(sh.Dir, "s")
	first := contents(t, dir)
	check(t, os.Remove(filepath.Join(dir, "session.parquet")))
	check(t, os.Truncate(only(t, dir, "hosts/node0007/aggregate-*"), 100))
	for _, args := range [][]string{{"merge", "s"}, {"merge", "s", "--rebuild"}} {
		sh.Run(args...)
		for name, text := range contents(t, dir) {
			if text != first[name] {
				t.Errorf("%q changed %s", args, name)
			}
		}
		sh.Env = append(sh.Env, "GOMAXPROCS=1")
	}
}

func TestBothFormatsHoldTheSameContent(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	// The demo begins on a whole minute; two that straddle one differ in their times.
	for sh.Run("demo", "-o", "p"); ; sh.Run("demo", "-o", "p") {
		sh.Run("demo", "-o", "c", "--table-format", "csv")
		if readReport(t, sh, "p").Session.Start.Equal(readReport(t, sh, "c").Session.Start) {
			break
		}
		check(t, os.RemoveAll(filepath.Join(sh.Dir, "p")))
		check(t, os.RemoveAll(filepath.Join(sh.Dir, "c")))
	}
	files := contents(t, filepath.Join(sh.Dir, "c"))
	for file, args := range map[string][]string{
		"hosts/node0007/samples-0001.csv":   {"samples", "--hosts", "node0007"},
		"hosts/node0007/aggregate-0001.csv": {"aggregate", "--hosts", "node0007"},
		"session.csv":                       {"session"},
		"totals.csv":                        {"totals"},
	} {
		if got := sh.Run(append([]string{"export", "p"}, args...)...); got != files[file] || len(got) < 10_000 {
			t.Errorf("export %q of Parquet (%d bytes) differs from %s (%d bytes)", args, len(got), file, len(files[file]))
		}
	}
}

func TestOneDamagedHostLeavesTheRest(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	for _, host := range []string{"a", "b", "c"} {
		sh.Run("start", "-o", "s", "--host", host)
	}
	port.Count(faketree.XmitData, 1)
	sh.Run("stop", "-o", "s")
	check(t, os.Truncate(only(t, sh.Dir, "s/hosts/a/aggregate-*"), 900))
	check(t, os.Truncate(only(t, sh.Dir, "s/hosts/a/samples-*"), 900))
	writeFile(t, filepath.Join(sh.Dir, "s/hosts/b/host.json"), "{", 0o644)
	r := readReport(t, sh, "s")
	if r.want(t, "xmit_bytes", 4, "gap"); r.Hosts[0].State != "interrupted" || r.Hosts[1].State != "interrupted" || r.Hosts[2].State != "complete" {
		t.Errorf("hosts %+v", r.Hosts)
	}
	wantText(t, sh.Run("report", "s"), "damaged Parquet file", "is damaged")

	writeFile(t, filepath.Join(sh.Dir, "s/manifest.json"), `{"format_version": 2, "id": 7}`, 0o644)
	got := sh.Try("report", "s")
	if wantText(t, got.Stderr, "format version 2", "newer ibprof"); got.Status != 1 {
		t.Errorf("exit status %d", got.Status)
	}
}
