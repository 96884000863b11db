//go:build lab

package sched_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/sched"
)

func pbsSample(t *testing.T, name string) string {
	text, err := os.ReadFile(lab.Sample(t, "pbs/openpbs-23.06/"+name))
	must(t, err)
	return string(text)
}

func TestLabRecordedQstat(t *testing.T) {
	c := fakeScheduler(t, sched.PBS, map[string]string{"qstat": "cat " + lab.Sample(t, "pbs/openpbs-23.06/qstat-f.txt")})
	list, err := c.Running(t.Context())
	must(t, err)
	// As pbsnodes-av.txt has them.
	same(t, "jobs", []string{"1.node0001", "2.node0001", "3[1].node0001", "3[2].node0001", "3[3].node0001"}, ids(list.Jobs))
	same(t, "the first", sched.Job{
		Scheduler: sched.PBS, Cluster: "node0001", ID: "1.node0001", Restart: new(0), Name: "md_run", User: "alice", Queue: "workq",
		Nodes: []string{"node0001", "node0002"}, State: "R", Start: time.Date(2026, 12, 25, 8, 43, 24, 0, time.UTC),
	}, list.Jobs[0])
	same(t, "a task's nodes", []string{"node0002"}, list.Jobs[3].Nodes)
}

func TestLabRecordedJobEnvironment(t *testing.T) {
	variables, rest, _ := strings.Cut(pbsSample(t, "job-environment.txt"), "nodefile\n")
	nodes, _, _ := strings.Cut(rest, "pbsdsh\n")
	file := filepath.Join(t.TempDir(), "nodes")
	must(t, os.WriteFile(file, []byte(nodes), 0o644))
	environ := append(strings.Fields(variables), "PBS_NODEFILE="+file)
	a, err := sched.CurrentAllocation(environ, "node0001")
	must(t, err)
	same(t, "job", sched.Job{
		Scheduler: sched.PBS, Cluster: "node0001", ID: "0.node0001", Name: "job.sh", User: "alice", Queue: "workq",
		Nodes: []string{"node0001", "node0002"}, Node: "node0001", Leader: true,
	}, a.Job)
	_, isRank := sched.CurrentRank(environ)
	same(t, "the script is a rank", false, isRank)
}
