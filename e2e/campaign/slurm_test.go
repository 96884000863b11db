//go:build lab

package campaign

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/faketree"
	"github.com/ibprof/ibprof/internal/lab/product"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

// cluster is real Slurm with the hooks, and an adapter on each node.
type cluster struct {
	*slurmlab.Lab
	t    *testing.T
	root string
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c := cluster{t: t, Lab: slurmlab.New(t, slurmlab.Options{Binary: product.Binary(t),
		Prolog: product.Source("scripts/slurm/prolog"), Epilog: product.Source("scripts/slurm/epilog")})}
	c.root = filepath.Join(c.Shared, "sessions")
	writeFile(t, filepath.Join(c.EtcDir, "config.toml"), fmt.Sprintf("root = %q\nsources = [\"hca\", \"host\", \"sched\"]\n", c.root), 0o644)
	var ports []faketree.Port
	for i, node := range c.Nodes {
		ports = append(ports, faketree.Add(t, node.SysClass, "mlx5_0", uint64(i+1), ndr))
	}
	c.suspendAJob(ports[0])
	descriptors := c.descriptors()
	c.runShortJobs(size(16, 200))

	check(t, c.WaitIdle(t.Context()))
	for _, node := range c.Nodes {
		lab.Eventually(t, node.Name+" to have no process", func() bool { return len(node.Processes()) == 0 })
		left := slices.Concat(files(t, node.Spool), files(t, node.Tmp))
		// One file holds the scheduler's settings for all jobs.
		if left = slices.DeleteFunc(left, func(path string) bool { return path == node.Spool+"/cache/site.json" }); len(left) > 0 {
			t.Errorf("%s is left with %q", node.Name, left)
		}
	}
	lab.Eventually(t, fmt.Sprint("the slurmd to be back at ", descriptors, " descriptors"), func() bool { return c.descriptors() <= descriptors })
	for _, name := range files(t, c.root) {
		if strings.Contains(name, ".tmp-") || strings.HasSuffix(name, ".arrows") {
			t.Errorf("%s is left", name)
		}
	}
	for _, line := range c.Syslog() {
		if strings.Contains(line, "ibprof") {
			t.Errorf("syslog holds %q", line)
		}
	}
}

func (c cluster) run(u slurmlab.User, args ...string) string {
	c.t.Helper()
	out, err := c.Run(c.t.Context(), u, args...)
	check(c.t, err)
	return out
}

// finished waits for a job and for its leader's report.
func (c cluster) finished(job string) jobReport {
	c.t.Helper()
	if state, err := c.Wait(c.t.Context(), job); err != nil || state != "COMPLETED" {
		c.t.Fatalf("job %s ended as %s (%v)\n%s", job, state, err, c.Output(job))
	}
	dir := filepath.Join(c.root, slurmlab.Cluster, "0", job)
	lab.Eventually(c.t, "the report of job "+job, func() bool {
		_, err := os.Stat(filepath.Join(dir, "summary.json"))
		return err == nil
	})
	text, err := os.ReadFile(filepath.Join(dir, "report.json"))
	check(c.t, err)
	return product.Decode[jobReport](c.t, string(text))
}

// suspendAJob gives the job a hostile name too, which reaches ibprof through squeue.
func (c cluster) suspendAJob(port faketree.Port) {
	job, err := c.Sbatch(c.t.Context(), slurmlab.Alice, "echo begun; until [ -e go ]; do sleep 0.1; done",
		"-w", "node0001", "--job-name="+hostileLine, "--comment="+hostileLine)
	check(c.t, err)
	lab.Eventually(c.t, "the job to begin", func() bool { return c.Output(job) != "" })
	c.run(slurmlab.Root, "scontrol", "suspend", job)
	port.Count(faketree.XmitData, 5)
	time.Sleep(1500 * time.Millisecond) // longer than a sample
	c.run(slurmlab.Root, "scontrol", "resume", job)
	port.Count(faketree.XmitData, 6)
	writeFile(c.t, filepath.Join(c.Shared, "go"), "", 0o644)
	if r := c.finished(job); r.sent() != 11*wordBytes || r.Hosts[0].State != "complete" || r.Session.Name != hostileLine {
		c.t.Errorf("the suspended job: %+v", r)
	}
	wantPlainText(c.t, "the report", c.run(slurmlab.Alice, "ibprof", "report", job))
	if _, err := os.Stat(filepath.Join(c.Shared, planted)); err == nil {
		c.t.Error("the job's name was run as a command")
	}
}

// runShortJobs keeps up to four jobs on each node.
func (c cluster) runShortJobs(count int) {
	const queued = 16
	r := random(c.t)
	var jobs []string
	var sizes []int
	for i := range count + queued {
		if i < count {
			nodes := []int{1, 1, 2, 4}[r.IntN(4)]
			job, err := c.Sbatch(c.t.Context(), []slurmlab.User{slurmlab.Alice, slurmlab.Bob}[i%2],
				fmt.Sprintf("srun sleep %.2f", r.Float64()), fmt.Sprint("-N", nodes))
			check(c.t, err)
			jobs, sizes = append(jobs, job), append(sizes, nodes)
		}
		if done := i - queued; done >= 0 {
			hosts := c.finished(jobs[done]).Hosts
			if len(hosts) != sizes[done] || slices.ContainsFunc(hosts, func(h hostReport) bool { return h.State != "complete" || h.sent() != 0 }) {
				c.t.Errorf("job %s on %d nodes: %+v", jobs[done], sizes[done], hosts)
			}
		}
	}
	c.t.Logf("COUNT %d short jobs", count)
}

// descriptors counts what the nodes' slurmd hold open. A helper that kept a
// hook's pipe would show there.
func (c cluster) descriptors() (count int) {
	for _, node := range c.Nodes {
		out, err := node.Shell(c.t.Context(), slurmlab.Root, `read -r pid </run/slurmd.pid; ls /proc/$pid/fd`)
		check(c.t, err)
		count += len(strings.Fields(out))
	}
	return count
}

// files lists all under a folder but folders, and of those, recordings.
func files(t *testing.T, dir string) (names []string) {
	check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && (!d.IsDir() || strings.HasPrefix(d.Name(), "rec-")) {
			names = append(names, path)
		}
		return err
	}))
	return names
}
