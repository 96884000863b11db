//go:build lab

package lustre_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/lustre"
)

// The expected values in this file were read off the samples, or summed with awk.

func sample(t *testing.T, name string) string {
	content, err := os.ReadFile(lab.Sample(t, name))
	must(t, err)
	return string(content)
}

func TestSeaStreamSamples(t *testing.T) {
	r := start(t, text(sample(t, "seastream/opentsdb_plugin_fs_stats.txt"))).end()
	equal(t, lustre.Tally{Records: 3}, r.tally)
	equal(t, lustre.Record{
		Time: time.Unix(1522785624, 0), Stream: "fs_stats", Metric: "mkdir", Unit: "Ops/sec",
		Filesystem: "snx11039", Target: "MDT0000", TargetType: "MDT", Host: "snx11039n003",
	}, r.records[2])

	r = start(t, text(sample(t, "seastream/rabbitmq_plugin_node_stats.jsonl"))).end()
	equal(t, lustre.Tally{Records: 8}, r.tally)
	from := time.Date(2018, 4, 3, 14, 45, 0, 0, time.UTC)
	in, err := lustre.NewIntegrator(lustre.Window{From: from, To: from.Add(time.Minute), Step: 30 * time.Second})
	must(t, err)
	for _, record := range r.records {
		in.Add(record)
	}
	servers := in.Finish().Servers
	equal(t, 7, len(servers[0].Gauges))
	equal(t, 99.6218, servers[0].Gauges["CPU_idle_time"].Worst[1])
	equal(t, 533, servers[0].Gauges["CPU_Interrupts"].Worst[0])
	equal(t, "snx11039n004 1.2832", fmt.Sprint(servers[1].Host, " ", servers[1].Gauges["CPU_user_time"].Last))
}

// counters reads a tree, and names each value "SCOPE/TARGET/NAME".
func counters(t *testing.T, root string, want map[string]uint64) {
	t.Helper()
	c := lustre.OpenClient(lustre.ClientOptions{Sysfs: root + "/sys", Procfs: root + "/proc"})
	defer c.Close()
	got := map[string]uint64{}
	for _, s := range c.ReadAll(time.Now()) {
		must(t, s.Err)
		for _, v := range s.Values {
			key := fmt.Sprintf("%s/%s/%s", s.Scope, s.Target, v.Name)
			if _, wanted := want[key]; wanted || v.Unknown {
				got[key] = v.Count
			}
		}
	}
	equal(t, want, got)
}

func tree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, "sys/kernel/debug", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return root
}

// lctlParameter cuts the one llite parameter out of lctl's output.
func lctlParameter(output string) string {
	_, rest, _ := strings.Cut(output, "\nllite.")
	_, rest, _ = strings.Cut(rest, "=\n")
	rest, _, _ = strings.Cut(rest, "=")
	return rest
}

func TestClientSamples(t *testing.T) {
	const llite = "lustre/llite/fs-ff47bce9ca35d800/stats"
	counters(t, lab.Sample(t, "lustre/client/2.10.1"), map[string]uint64{
		"mount//read_bytes": 4194304, "mount//write_bytes": 93813797294080, "mount//write_calls": 89467810,
		"mount//metadata_ops":     136 + 96 + 12 + 134 + 41 + 85 + 134,
		"ost/OST0000/write_bytes": 65298098221056, "ost/OST0000/rpc_wait_us": 110282569237, "ost/OST0001/rpcs": 7350, "ost/OST0006/write_bytes": 0,
		"mdt/MDT0000/rpc_wait_us": 3103430, "lnet//send_bytes": 21201322992, "lnet//recv_bytes": 53029565353720,
	})
	counters(t, tree(t, map[string]string{
		llite: sample(t, "lustre/client/2025-hdr/llite_stats.txt"),
		"lustre/osc/fs-OST0000-osc-ff47bce9ca35d800/stats": sample(t, "lustre/client/2025-hdr/osc_stats.txt"),
		"lustre/mdc/fs-MDT0000-mdc-ff47bce9ca35d800/stats": sample(t, "lustre/client/2025-hdr/mdc_stats.txt"),
		"lnet/stats": sample(t, "lustre/lnet/2.15.4_stats.txt"),
	}), map[string]uint64{
		"mount//read_bytes": 96, "mount//write_bytes": 176653, "mount//read_calls": 3, "mount//fsync": 12,
		"mount//metadata_ops":    45 + 45 + 28 + 19 + 9 + 215 + 32 + 5 + 2 + 35 + 8 + 7 + 9,
		"ost/OST0000/read_bytes": 8192, "ost/OST0000/write_bytes": 102925, "ost/OST0000/write_wait_us": 38984,
		"mdt/MDT0000/rpcs": 31543, "lnet//send_bytes": 637856992, "lnet//drop_messages": 4, "lnet//drop_bytes": 2080,
	})
	counters(t, tree(t, map[string]string{
		llite:        lctlParameter(sample(t, "lustre/client/2.14-ddn/lctl_get_param_client.txt")),
		"lnet/stats": sample(t, "lustre/lnet/2.12.9_stats.txt"),
	}), map[string]uint64{
		"mount//read_bytes": 0, "mount//mkdir": 17987059, "lnet//recv_bytes": 565232,
		"mount//metadata_ops": 35955554*2 + 60 + 35955647 + 17977752*2 + 17987059 + 17987079 + 17864 + 1,
	})
	counters(t, tree(t, map[string]string{llite: lctlParameter(sample(t, "lustre/client/2.14-ddn/lctl_get_param_server_and_client.txt"))}),
		map[string]uint64{"mount//metadata_ops": 6})
}

func TestJobStatsSamples(t *testing.T) {
	for _, c := range []struct {
		file, job string
		entries   int64
		want      string // for each file system: its name, bytes read, bytes written, metadata operations
	}{
		{"2.10.1/mdt.txt", "43", 15, " 0 0 1;"},
		{"2.10.1/ost.txt", "26", 35, " 0 185838792704 0;"},
		{"2.10.1/ost_no_jobs.txt", "26", 0, ""},
		{"2.14-ddn/lctl_a.txt", "SLURM_JOB10", 16, fmt.Sprintf("es01a 0 %d 0;", 11025514496+204800000)},
		{"2.14-ddn/lctl_a.txt", "SLURM_JOB1", 16, ""},
		{"2.14-ddn/lctl_b.txt", "fio", 12, "es01a 0 0 369;es02a 0 0 155;"},
		{"2025-hdr/ost.txt", "vim", 1, " 0 69957 0;"},
		{"odd_ids/ost0000.txt", "24", 36, " 512000 215147593728 0;"},
		{"odd_ids/ost0002.txt", "loop36", 1, " 2081591296 0 0;"},
		{"telegraf/mdt.txt", "cluster-testjob1", 2, " 0 0 2389;"},
		{"telegraf/ost.txt", "cluster-testjob1", 2, " 4096 26214400 0;"},
	} {
		content, job := sample(t, "lustre/job_stats/"+c.file), lustre.Job{ID: c.job}
		dump, err := lustre.ReadJobStats(strings.NewReader(content), c.file, job)
		must(t, err)
		sum := lustre.NewJobStatsSum(job)
		sum.Add(dump)
		var got string
		for _, total := range sum.Totals() {
			got += fmt.Sprintf("%s %d %d %d;", total.Filesystem, total.ReadBytes, total.WriteBytes, total.MetadataOps)
		}
		if got != c.want || dump.Tally.Records != c.entries || dump.Tally.Skipped != 0 || !lustre.IsJobStats([]byte(content)) {
			t.Errorf("%s: got %q from %+v, want %q", c.file, got, dump.Tally, c.want)
		}
	}
}
