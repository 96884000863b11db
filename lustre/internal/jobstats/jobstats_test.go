package jobstats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const epoch = 1_700_000_000

func read(t *testing.T, name, text string, job Job) Dump {
	t.Helper()
	dump, err := Read(strings.NewReader(text), name, job)
	if err != nil {
		t.Fatal(err)
	}
	return dump
}

func total(t *testing.T, job Job, texts ...string) Total {
	t.Helper()
	var dumps, stored []Dump
	for _, text := range texts {
		dumps = append(dumps, read(t, "dump", text, job))
	}
	text, err := json.Marshal(dumps)
	if err := errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		t.Fatal(err)
	}
	sum := NewSum(job)
	sum.Add(stored...)
	totals := sum.Totals()
	if len(totals) != 1 {
		t.Fatalf("totals: %+v", totals)
	}
	return totals[0]
}

func ost(index int, entries ...string) string {
	return fmt.Sprintf("obdfilter.fs-OST%04x.job_stats=\njob_stats:\n", index) + strings.Join(entries, "")
}

// wrote is an entry as Lustre 2.12 prints it, or as 2.15 does if it has a start.
func wrote(id string, at, bytes int, start ...int) string {
	text := fmt.Sprintf("- job_id:          %s\n  snapshot_time:   %d\n", id, epoch+at)
	for _, s := range start {
		text += fmt.Sprintf("  start_time:      %d.5 secs.nsecs\n", epoch+s)
	}
	return text + fmt.Sprintf("  write_bytes:     { samples: 1, unit: bytes, min: 1, max:16777216, sum: %d }\n  destroy: { samples: 3, unit: reqs }\n", bytes)
}

func versions() map[string]string {
	const latencies = "  read_bytes: { samples: 2, unit: bytes, min: 1, max: 9, sum: 700, sumsq: 99999999999999999999%s }\n  read: { samples: 2, unit: usecs, min: 1, max: 9, sum: 55, sumsq: 1 }\n"
	return map[string]string{
		"2.5":    "- job_id:          4711\n  snapshot_time:   1400000000\n  read:            { samples:           2, unit: bytes, min:       1, max:16777216, sum:700 }\n",
		"2.14":   "- job_id:          4711\n  snapshot_time:   1600000000\n" + fmt.Sprintf(latencies, ""),
		"2.15.0": "- job_id:          4711\nsnapshot_time   : 812.123456789 secs.nsecs\nstart_time      : 0.000000000 secs.nsecs\nelapsed_time    : 812.123456789 secs.nsecs\n" + fmt.Sprintf(latencies, ""),
		"2.15.2": "- job_id:          \"4711\\x3A0\\x3An1\"\n  snapshot_time:   1700000000.1 secs.nsecs\n  start_time:      1699999999.1 secs.nsecs\n  novel: 3\n" + fmt.Sprintf(latencies, ""),
		"2.16":   "- job_id:          \"4711:0:n1\"\n  snapshot_time:   1700000000.1 secs.nsecs\n" + fmt.Sprintf(latencies, ", hist: { 4K: 1, 1M: 1 }"),
	}
}

func TestEveryVersion(t *testing.T) {
	for version, entry := range versions() {
		text := ost(0, wrote("", 0, 1), entry, wrote("47110", 0, 1), wrote("kworker/86:1.0", 0, 1))
		for _, text := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", " \r\n")} {
			got := total(t, Job{ID: "4711"}, text)
			if want := (Amounts{ReadBytes: 700, ReadCalls: 2, SawOST: true}); got.Amounts != want || got.Filesystem != "fs" || got.Notes != nil || !Recognize([]byte(text)) {
				t.Errorf("%s: %+v", version, got)
			}
		}
	}
	if Recognize([]byte("Streaming job_stats\n{'metric': 'read', 'tags': {'category': 'job_stats'}}\n")) {
		t.Error("SeaStream's records are taken for a dump")
	}
}

func TestSequences(t *testing.T) {
	other := func(at int) string { return wrote("9", at, 1) }
	for name, c := range map[string]struct {
		dumps    []string
		bytes    uint64
		restarts int
		atLeast  bool
	}{
		"growing":            {[]string{ost(0, wrote("7", 10, 100)), ost(0, wrote("7", 20, 300)) + ost(1, wrote("7", 20, 5))}, 305, 0, false},
		"an entry each node": {[]string{ost(0, wrote("7:0:n1", 10, 100), wrote("7:0:n2", 10, 20), wrote("7:", 10, 3))}, 123, 0, false},
		"gone at the end":    {[]string{ost(0, wrote("7", 10, 100)), ost(0, wrote("7", 10, 100), other(400)), ost(0, other(800))}, 100, 0, false},
		"expired and larger": {[]string{ost(0, wrote("7", 10, 100)), ost(0, wrote("7", 10, 100), other(400)), ost(0, other(800)), ost(0, wrote("7", 900, 500))}, 600, 1, false},
		"expired unseen":     {[]string{ost(0, wrote("7", 10, 100)), ost(0, wrote("7", 2000, 40))}, 140, 1, true},
		"perhaps expired":    {[]string{ost(0, wrote("7", 10, 100)), ost(0, wrote("7", 2000, 400))}, 400, 0, true},
		"a new start":        {[]string{ost(0, wrote("7", 10, 100, 0)), ost(0, wrote("7", 50, 400, 40))}, 500, 1, true},
		"a dump cut short":   {[]string{ost(0, wrote("7", 10, 100)), ost(0, other(15)), ost(0, wrote("7", 20, 150))}, 150, 0, false},
		"a line cut short":   {[]string{ost(0, wrote("7", 10, 100)), strings.Split(ost(0, wrote("7", 15, 123)), "3 }")[0], ost(0, wrote("7", 20, 150))}, 150, 0, true},
	} {
		backwards := slices.Clone(c.dumps)
		slices.Reverse(backwards)
		for _, dumps := range [][]string{c.dumps, backwards, slices.Concat(c.dumps, c.dumps)} {
			if got := total(t, Job{ID: "7"}, dumps...); got.WriteBytes != c.bytes || got.Restarts != c.restarts || got.AtLeast != c.atLeast {
				t.Errorf("%s: %+v", name, got)
			}
		}
	}
}

func TestAnEmptyDumpShowsAnExpiry(t *testing.T) {
	if got := total(t, Job{ID: "7"}, ost(0, wrote("7", 10, 100)), ost(0), ost(0, wrote("7", 900, 500))); got.WriteBytes != 600 {
		t.Errorf("%+v", got)
	}
}

func TestTheJobsStart(t *testing.T) {
	job := Job{ID: "7", Start: time.Unix(epoch, 0)}
	if got := total(t, job, ost(0, wrote("7", -200, 100)), ost(0, wrote("7", 20, 130))); got.WriteBytes != 30 || got.AtLeast {
		t.Errorf("after a requeue: %+v", got)
	}
	if got := total(t, job, ost(0, wrote("7", 20, 130, -500))); !strings.Contains(strings.Join(got.Notes, ""), "earlier run") {
		t.Errorf("after a requeue without a baseline: %+v", got)
	}
	if got := total(t, job, ost(0, wrote("7", 5000, 100))); !got.AtLeast {
		t.Errorf("with one late dump: %+v", got)
	}
}

func TestCutIDs(t *testing.T) {
	got := total(t, Job{ID: "4711", Format: "%e:%j"}, ost(0, wrote("dd:4711", 0, 10), wrote("a_program_with_a_very_long_n:47", 0, 500)))
	if got.WriteBytes != 10 || !got.AtLeast {
		t.Errorf("%+v", got)
	}
}

func TestInterleavedHostsAndMetadata(t *testing.T) {
	got := total(t, Job{ID: "7"}, `oss1: obdfilter.fs-OST0000.job_stats=
mds1: mdt.fs-MDT0000.job_stats=job_stats:
oss1: job_stats:
oss1: - job_id: 7
mds1: - job_id: 7
mds1:   rename: { samples: 5, unit: reqs }
oss1:   write_bytes: { samples: 1, unit: bytes, min: 9, max: 9, sum: 9 }
oss1:   getattr: { samples: 100, unit: reqs }
mds1:   samedir_rename: { samples: 5, unit: reqs }
mds1:   getattr: { samples: 2, unit: reqs }
mds1:   write_bytes: { samples: 1, unit: bytes, min: 1, max: 1, sum: 1 }
`)
	if want := (Amounts{WriteBytes: 10, WriteCalls: 2, MetadataOps: 7, SawOST: true, SawMDT: true}); got.Amounts != want ||
		!cmp.Equal(got.Operations, map[string]uint64{"rename": 5, "getattr": 2}) {
		t.Errorf("%+v", got)
	}
}

func TestTargetsFromFileNames(t *testing.T) {
	for name, want := range map[string]string{
		"/proc/fs/lustre/obdfilter/my-fs-OST001f/job_stats": "my-fs OST001f", "obdfilter.fs-OST0001.job_stats": "fs OST0001",
		"dump2_ost0003.txt": " OST0003", "dump.txt": " OST#1",
	} {
		if d := read(t, name, "job_stats:\n"+wrote("7", 0, 1), Job{ID: "7"}).Targets[0]; d.Filesystem+" "+d.Target != want {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{"hello\n": `no "job_stats:" line`, "job_stats:\n" + strings.Repeat("x", maxLine+1): "f:2: the line is longer"} {
		if _, err := Read(strings.NewReader(text), "f", Job{ID: "7"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCommand(t *testing.T) {
	run := func(script string, timeout time.Duration) (Dump, error) {
		return Command{Argv: []string{"sh", "-c", script, "sh", ost(0, wrote("7", 0, 42))}, Timeout: timeout}.Read(t.Context(), Job{ID: "7"})
	}
	if d, err := run(`printf %s "$1"`, 0); err != nil || d.Partial || d.Time.IsZero() || d.Targets[0].Entries[0].Counters["write_bytes"] != 42 {
		t.Errorf("%+v, %v", d, err)
	}
	if d, err := run(`printf %s "$1"; echo oss2 is down >&2; exit 1`, 0); err == nil || !strings.Contains(err.Error(), "oss2 is down") || !d.Partial || len(d.Targets) != 1 {
		t.Errorf("a failure: %+v, %v", d, err)
	}
	if d, err := run(`sleep 600 & sleep 600`, 50*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) || !d.Partial {
		t.Errorf("a hang: %+v, %v", d, err)
	}
	if _, err := (Command{}).Read(t.Context(), Job{ID: "7"}); err == nil {
		t.Error("no error without a command")
	}
}

func FuzzRead(f *testing.F) {
	for _, entry := range versions() {
		f.Add(ost(0, entry))
	}
	f.Fuzz(func(t *testing.T, text string) {
		job := Job{ID: "4711"}
		dump, _ := Read(strings.NewReader(text), "fuzz", job)
		if _, err := json.Marshal(dump); err != nil {
			t.Fatal(err)
		}
		sum := NewSum(job)
		sum.Add(dump)
		for _, total := range sum.Totals() {
			var bytes uint64
			for _, target := range total.Targets {
				bytes += target.ReadBytes
			}
			if bytes != total.ReadBytes {
				t.Fatalf("the targets do not add up: %+v", total)
			}
		}
	})
}
