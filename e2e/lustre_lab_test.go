//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/product"
	"github.com/ibprof/ibprof/internal/lab/rabbitlab"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

// lustrePlugin prints, as the SDK's plugin would, records that are a second late.
const lustrePlugin = `#!/bin/sh
echo "streaming fs_stats"
record() {
	echo "{'timestamp': $1, 'metric': u'write', 'value': $3, 'tags': {'category': 'fs_stats', 'target': '$2', 'filesystem_name': u'snx1', 'unit': u'Bytes/sec'}}"
}
at=$(($(date +%s) - 30))
while :; do
	while [ $at -lt $(date +%s) ]; do
		record $at OST0000 1e9; record $at OST0001 3e9
		at=$((at + 1))
	done
	sleep 0.2
done
`

func TestLabJobEndsWithClientAndServerRates(t *testing.T) {
	t.Parallel()
	c := newCluster(t, true)
	writeFile(t, filepath.Join(c.BinDir, "plugin"), lustrePlugin, 0o755)
	// A node's own /tmp stands in for its sysfs.
	writeFile(t, filepath.Join(c.EtcDir, "config.toml"), fmt.Sprintf(`root = %q
sources = ["lustre", "seastream"]
sysfs = "/tmp/sys"
lustre-names = ["scratch=snx1"]
seastream-plugin = "/usr/local/bin/plugin"
job-stats-command = "/bin/cat %s/dump"
`, c.root, c.Shared), 0o644)
	dump := func(id string, written uint64) {
		text := strings.Replace(lustreDump("OST0000", time.Now(), written), "job_id: 77\n", "job_id: "+id+"\n", 1)
		lustreNode{t, c.Shared}.write("dump", text+lustreDump("OST0001", time.Now(), 5))
	}
	dump("none", 0)
	for _, node := range c.Nodes {
		lustreNode{t, node.Tmp}.mount(lustreInstance, 1, 0, 1000, "")
	}
	wait, open := c.gate("io")
	job := c.submit(slurmlab.Alice, "srun true\n"+wait+"sleep 1", "-N", "2", "-w", "node0001,node0002")
	c.awaitOutput(job, "at io")
	for i, node := range c.Nodes[:2] {
		lustreNode{t, node.Tmp}.mount(lustreInstance, 1, 0, 1000+uint64(i+1)*1e6, "")
	}
	dump(job, 3e6)
	open()
	c.await(job, "COMPLETED")
	c.report(slurmlab.Alice, job)

	r := product.Decode[lustreReport](t, c.run(slurmlab.Alice, "ibprof", "report", "--format", "json", job))
	client, server := lustreOnly(t, r.Lustre.Client), lustreOnly(t, r.Lustre.Server)
	client.tally().want(t, "write_bytes", 3e6)
	server.tally().want(t, "write_bytes", 4000*uint64(r.Session.End.Sub(r.Session.Start).Microseconds()))
	lustreOnly(t, r.Lustre.JobStats).tally().want(t, "write_bytes", 3e6)
	if client.Hosts != 2 || server.Mount != "scratch" || len(server.Quality)+len(r.Notes) > 0 {
		t.Errorf("got %+v with notes %v", r.Lustre, r.Notes)
	}
	wantText(t, c.run(slurmlab.Alice, "ibprof", "report", job), "Lustre: scratch (snx1)", "3.00 MB", "4.00 GB/s 4.00 GB/s", "The job's share")
	c.clean()
}

func TestLabLustreThroughRabbitMQ(t *testing.T) {
	t.Parallel()
	sh, _ := lustreShell(t)
	broker := rabbitlab.Start(t)
	broker.Exchange(t, "lustre")
	writeFile(t, filepath.Join(sh.Dir, "plugin.json"), fmt.Sprintf(`{"mqhostname": "127.0.0.1", "mqport": %d, "exchange": "lustre",
		"login": %q, "mqpassword": %q}`, broker.Port, rabbitlab.User, broker.Password), 0o600)
	writeFile(t, filepath.Join(sh.Dir, "first"), fmt.Sprintf("put hello %d 1 host=oss1 filesystem_name=snx1\n", time.Now().Unix()), 0o644)
	run := heldRun(t, sh, "-o", "s", "--ship", "20ms", "--lustre-job-id", "77", "--seastream-url", broker.TLSURL, "--seastream-exchange", "lustre",
		"--seastream-password-file", broker.PasswordFile, "--seastream-ca-file", broker.CAFile)
	lab.Eventually(t, "the leader's queue", func() bool {
		sh.Run("lustre", "forward", "--to-settings", "plugin.json", "first")
		return strings.Contains(sh.Run("export", "s", "seastream"), "hello")
	})
	writeFile(t, filepath.Join(sh.Dir, "puts"), lustrePuts(time.Now(), 4*time.Minute), 0o644)
	sh.Run("lustre", "forward", "--to-settings", "plugin.json", "puts")
	next := time.Now().Truncate(time.Second).Add(time.Second)
	lab.Eventually(t, "the records, and a second to begin", func() bool {
		return time.Now().After(next) && strings.Count(sh.Run("export", "s", "seastream"), ",write,") == 3*301
	})
	page, _ := run.finish()
	lustreWantPuts(t, lustreRead(t, sh, "s"))
	if strings.Contains(fmt.Sprint(page, contents(t, filepath.Join(sh.Dir, "s"))), broker.Password) {
		t.Error("the password shows")
	}
}

// The expected values were read off the samples.
func TestLabLustreSamples(t *testing.T) {
	t.Parallel()
	sh, node := lustreShell(t)
	sample := func(name string) string {
		text, err := os.ReadFile(lab.Sample(t, name))
		check(t, err)
		return string(text)
	}
	// The client's files begin empty, and end as the sample has them.
	files := contents(t, lab.Sample(t, "lustre/client/2.10.1"))
	for name := range files {
		writeFile(t, filepath.Join(sh.Dir, name), "", 0o644)
	}
	run := heldRun(t, sh, "-o", "s")
	for name, text := range files {
		node.write(name, text)
	}
	run.finish()

	// The records are moved to the session's time.
	end := lustreRead(t, sh, "s").Session.End
	moved := strings.NewReplacer("1522785624", fmt.Sprintf("%.3f", float64(end.UnixMilli())/1000),
		"2018-04-03T14:45:43+0000", end.Truncate(time.Millisecond).Format(time.RFC3339Nano))
	writeFile(t, filepath.Join(sh.Dir, "mixed"),
		moved.Replace(sample("seastream/opentsdb_plugin_fs_stats.txt")+sample("seastream/rabbitmq_plugin_node_stats.jsonl")), 0o644)
	sh.Run("lustre", "import", "s", "mixed", "--lustre-job-id", "26", lab.Sample(t, "lustre/job_stats/2.10.1/ost.txt"))

	r := lustreRead(t, sh, "s")
	client, total := lustreOnly(t, r.Lustre.Client), lustreOnly(t, r.Lustre.JobStats)
	client.tally().want(t, "read_bytes", 4194304)
	client.tally().want(t, "write_bytes", 93813797294080)
	client.tally().want(t, "metadata_ops", 136+96+12+134+41+85+134)
	client.Targets[1].tally().want(t, "write_bytes", 65298098221056)
	total.tally().want(t, "write_bytes", 185838792704)
	if server := lustreOnly(t, r.Lustre.Server); server.Filesystem != "snx11039" || server.Write != nil || !total.AtLeast ||
		r.Lustre.Nodes[0].Metrics["CPU_idle_time"].Max != 99.6218 {
		t.Errorf("got %+v", r.Lustre)
	}
}
