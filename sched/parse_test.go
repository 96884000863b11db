package sched

import (
	"strings"
	"testing"
)

func TestGPUCount(t *testing.T) {
	for list, want := range map[string]int{
		"cpu=2,gres/gpu:a100=1,gres/gpu=3": 3, "gres:gpu:a100:2,gres:gpu:v100:1": 3, "gres/gpu:4": 4, "gpu": 1, "gres/gpu:a100": 1,
	} {
		if got := gpuCount(list); got == nil || *got != want {
			t.Errorf("%s: got %v, want %d", list, got, want)
		}
	}
	if got := gpuCount("cpu=2,gres/gpumem=9"); got != nil {
		t.Errorf("found %d GPUs where none is named", *got)
	}
}

func FuzzSchedulerOutput(f *testing.F) {
	f.Add("Job Id: 1[2].s\n    job_state = R\n    exec_host = a/0+\n\tb/1\n    stime = Fri Dec 25 08:43:24 2026\n")
	f.Add("1|n[1-2]|RUNNING|gres:gpu:2|\n")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, _ := parseQstat(PBS, text)
		rows, _ := splitRows(text, "|", []string{"JobID", "NodeList", "State", "tres-per-node"})
		for _, r := range rows {
			if job, err := squeueRecord(r); err == nil {
				jobs = append(jobs, job)
			}
		}
		for _, job := range jobs {
			if all := strings.Join(job.Nodes, ""); strings.ContainsAny(all, "/ \n") {
				t.Errorf("unsafe node names %q", job.Nodes)
			}
		}
	})
}
