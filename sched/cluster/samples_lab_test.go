//go:build lab

package cluster

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
)

const head = "slurm/sckyzo-head/"

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(lab.Sample(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// columns puts a sample's fields in the order in which we ask for them, since it
// was taken with another format. A field that it lacks is empty.
func columns(text, separator string, order ...int) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		in := strings.Fields(line)
		if separator != " " {
			in = strings.Split(strings.TrimSpace(line), separator)
		}
		fields := make([]string, len(order))
		for i, from := range order {
			if from < len(in) {
				fields[i] = in[from]
			}
		}
		out.WriteString(strings.Join(fields, "|") + "\n")
	}
	return out.String()
}

func sampleNodes(t *testing.T, name string) []SlurmNode {
	t.Helper()
	nodes, err := parseSinfo(columns(sample(t, name), " ", 0, 1, 2, 3, 4, 5, 6, 7, 8))
	if err != nil {
		t.Fatal(err)
	}
	return nodes
}

// Slurm's own sums, taken at the same time, are the expected values.
func TestSampleNodesAddUpToSlurmsSums(t *testing.T) {
	for _, release := range []string{head + "slurm-24.11.7/", head + "slurm-26.05.2/"} {
		sums := map[string]CPUs{}
		nodes := sampleNodes(t, release+"node_detail.txt")
		for _, n := range nodes {
			for _, p := range append(n.Partitions, "") {
				s := sums[p]
				sums[p] = CPUs{s.Allocated + n.CPUs.Allocated, s.Idle + n.CPUs.Idle, s.Other + n.CPUs.Other, s.Total + n.CPUs.Total}
			}
		}
		for line := range strings.FieldsSeq(sample(t, release+"partitions_cpu.txt") + " ," + sample(t, release+"cpus.txt")) {
			partition, want, _ := strings.Cut(line, ",")
			s := sums[partition]
			same(t, fmt.Sprintf("%d/%d/%d/%d", s.Allocated, s.Idle, s.Other, s.Total), nil, want)
		}
		count, err := parseNodeCount(sample(t, release+"scontrol_nodes.txt"))
		same(t, []int{int(count), len(nodes)}, err, []int{20, 20})
	}
}

func TestSampleNodes(t *testing.T) {
	for name, want := range map[string][3]int64{ // nodes, GPUs, allocated GPUs
		head + "slurm-25.05/node_detail_gres.txt":             {6, 20, 6},
		head + "slurm-25.11.2/node_detail_gres_multitype.txt": {1, 4, 1},
		head + "slurm-26.05.2/node_detail.txt":                {20, 40, 0},
		head + "node_detail_long_names.txt":                   {3, 0, 0},
		head + "node_detail_default_partition.txt":            {2, 0, 0},
	} {
		var got [3]int64
		for _, n := range sampleNodes(t, name) {
			got = [3]int64{got[0] + 1, got[1] + n.GPUs, got[2] + n.AllocatedGPUs}
		}
		same(t, got, nil, want)
	}
	nodes := sampleNodes(t, "slurm/sckyzo-seed/sinfo_mem.txt")
	same(t, nodes[0], nil, SlurmNode{Name: "a048", State: "mixed", Partitions: []string{"long", "short", "all", "gpu"},
		CPUs: CPUs{16, 0, 0, 16}, MemoryMiB: 193000, AllocatedMemoryMiB: 163840})
}

func TestSampleGPUs(t *testing.T) {
	for name, want := range map[string]int64{
		"20.11.8/sinfo_gpus_total": 24 * 2, "20.11.8/sinfo_gpus_allocated": 3*2 + 1,
		"21.08.5/sinfo_gpus_total": 2 * 8, "21.08.5/sinfo_gpus_idle": 0,
		"23.11.10/sinfo_gpus_total": 58 * 4, "23.11.10/sinfo_gpus_allocated": 3 + 6*4 + 3 + 2 + 1,
		"23.11.10-2/sinfo_gpus_total": 4 + 4 + 2, "23.11.10-2/sinfo_gpus_allocated": 4 + 2,
		"25.05/sinfo_gpus_total": 1058 * 4, "25.05/sinfo_gpus_allocated": 2 + 1056*4,
		"25.11.1-1/sinfo_gpus_total":     8 + 2 + 3 + 6 + 6 + 40 + 4 + 21 + 64,
		"25.11.1-1/sinfo_gpus_allocated": 2 + 6 + 6 + 28 + 4 + 32,
	} {
		var got int64
		for line := range strings.Lines(sample(t, head+"slurm-"+name+".txt")) {
			f := strings.Fields(line)
			nodes, _ := strconv.ParseInt(f[0], 10, 64)
			got += nodes * countGPUs(f[len(f)-1])
		}
		if got != want {
			t.Errorf("%s has %d GPUs, want %d", name, got, want)
		}
	}
}

func TestSampleJobs(t *testing.T) {
	queue := func(name string) string { return columns(sample(t, head+name), "|", 0, 1, 2, 4, 9, 3) }
	for _, c := range []struct {
		text                    string
		jobs, running, withCPUs int64
	}{
		{queue("slurm-26.05.2/queue_all_states.txt"), 14, 8, 26},
		{queue("slurm-24.11.7/queue_all_states.txt"), 15, 11, 32},
		{queue("queue_all_states.txt"), 55, 15, 78},
		{columns(sample(t, head+"squeue_jobs.txt"), "|", 3, 4, 6, 2, 1, 9), 9, 5, 18},
	} {
		jobs, err := parseSqueue(c.text)
		got := [3]int64{int64(len(jobs))}
		for _, job := range jobs {
			if job.State == "RUNNING" {
				got[1], got[2] = got[1]+1, got[2]+job.CPUs
			}
		}
		same(t, got, err, [3]int64{c.jobs, c.running, c.withCPUs})
	}
}

func TestSampleDiagnostics(t *testing.T) {
	n := func(v int64) *int64 { return &v }
	d, err := parseSdiag(sample(t, "slurm/sckyzo-seed/sdiag.txt"))
	same(t, d, err, Diagnostics{
		Threads: n(3), AgentQueue: n(0), DBDAgentQueue: n(0), Main: Cycles{n(97209), n(74593)}, Backfill: Cycles{n(1942890), n(1960820)},
		CyclesPerMinute: n(63), BackfillDepth: n(29324), BackfilledSinceStart: n(111544), BackfilledSinceReset: n(793), BackfilledHeterogeneous: n(10),
	})
	d, err = parseSdiag(sample(t, head+"slurm-26.05.2/scheduler.txt"))
	same(t, []Cycles{d.Main, d.Backfill}, err, []Cycles{{n(3634), n(796)}, {n(0), nil}})
	same(t, []Calls{d.ByOperation[11], d.ByUser[0]}, nil, []Calls{{"REQUEST_CREATE_PARTITION", 2, 179, 358}, {"user6", 193, 601, 116116}})
	text := sample(t, head+"slurm-24.11.7/scheduler.txt")
	d, err = parseSdiag(text)
	same(t, len(d.ByOperation)+len(d.ByUser), err, strings.Count(text, "ave_time:"))
}

// The short tables, taken at the same time, give the expected values.
func TestSamplePBS(t *testing.T) {
	const dir = "pbs/openpbs-23.06/"
	var want []PBSJob
	for _, line := range strings.Split(strings.TrimSpace(sample(t, dir+"qstat-t.txt")), "\n")[2:] {
		f := strings.Fields(line)
		want = append(want, PBSJob{ID: f[0], User: f[2], State: f[4], Queue: f[5]})
	}
	jobs, err := parseQstat(sample(t, dir+"qstat-f.txt"))
	same(t, jobs, err, want)
	queues, err := parseQueues(sample(t, dir+"qstat-q.txt"))
	same(t, queues, err, []Queue{{"workq", 4, 2}, {"gpu_long_queue", 1, 0}})
	nodes, err := parsePbsnodes(sample(t, dir+"pbsnodes-av.txt"))
	total, assigned := Resources{CPUs: 8, MemoryBytes: 24681188 << 10}, Resources{CPUs: 8, MemoryBytes: 2 << 30}
	same(t, nodes, err, []PBSNode{
		{"node0001", []string{"job-busy"}, 3, total, assigned},
		{"node0002", []string{"offline", "job-busy"}, 3, total, assigned},
	})
}
