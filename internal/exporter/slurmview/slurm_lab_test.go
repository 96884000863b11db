//go:build lab

package slurmview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/promlab"
	"github.com/ibprof/ibprof/internal/lab/promlab/fakesched"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

func TestFiguresMatchWhatTheLabRuns(t *testing.T) {
	l := slurmlab.New(t, slurmlab.Options{})
	must := func(out string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	start := func(u slurmlab.User, flags ...string) string {
		job := must(l.Sbatch(t.Context(), u, "sleep 600", flags...))
		return must(job, l.WaitRunning(t.Context(), job))
	}
	admin := func(args ...string) { must(l.Run(t.Context(), slurmlab.Root, args...)) }
	admin("scontrol", "update", "NodeName=node0004", "State=DRAIN", "Reason=two\nlines")
	admin("scontrol", "update", "NodeName=node0003", "AvailableFeatures=ib,avx", "ActiveFeatures=ib,avx")
	first := start(slurmlab.Alice, "-w", "node0001", "-n4", "--gres=gpu:2", "-A", "chem")
	start(slurmlab.Bob, "-w", "node0002", "-n1", "--gres=gpu:1", "-p", "debug", "-A", "bio", "--mem=500")
	must(l.Sbatch(t.Context(), slurmlab.Bob, "true", "--hold", "--array=1-5", "-n2", "-p", "batch,debug", "-A", "bio"))
	must(l.Sbatch(t.Context(), slurmlab.Alice, "true", "--dependency=afterok:"+first, "-A", "chem"))
	admin("scancel", must(l.Sbatch(t.Context(), slurmlab.Alice, "true", "--hold", "-A", "two\nlines")))

	// The lab has its own network, so its commands are reached through scripts.
	commands := fakesched.Slurm(t)
	enter := "'" + strings.Join(l.Controller.Command(t.Context(), slurmlab.Root).Args, "' '") + "'"
	for _, name := range []string{"sinfo", "squeue", "scontrol", "sdiag", "sshare"} {
		commands.Script(name, fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", enter, name))
	}
	var got promlab.Series
	lab.Eventually(t, "the dependency to be seen", func() bool {
		var err error
		got, err = gather(t, commands.Dir, true)
		must("", err)
		return len(got.With("Dependency")) > 0
	})
	got.Expect(t, promlab.Parse(t, `slurm_cpus_alloc 5
slurm_cpus_idle 7
slurm_cpus_other 4
slurm_cpus_total 16
slurm_gpus_alloc 3
slurm_gpus_idle 3
slurm_gpus_other 2
slurm_nodes_total 4
slurm_nodes_alloc{partition="batch",active_feature_set="null"} 1
slurm_nodes_mix{partition="batch",active_feature_set="null"} 1
slurm_nodes_drain{partition="debug",active_feature_set="null"} 1
slurm_nodes_idle{partition="batch",active_feature_set="avx,ib"} 1
slurm_node_mem_alloc{node="node0002",status="mixed",partition="debug"} 500
slurm_node_mem_total{node="node0002",status="mixed",partition="debug"} 4000
slurm_partition_cpus_total{partition="shared"} 16
slurm_partition_jobs_pending{partition="batch"} 6
slurm_partition_jobs_pending{partition="debug"} 5
slurm_jobs_pending 6
slurm_cores_pending{user="bob",partition="debug",reason="JobHeldUser"} 10
slurm_queue_pending{user="alice",partition="batch",reason="Dependency"} 1
slurm_queue_cancelled{user="alice",partition="batch"} 1
slurm_cores_running{user="alice",partition="batch"} 4
slurm_account_cpus_running{account="bio"} 1
slurm_user_jobs_pending{user="bob"} 5
slurm_rpc_stats{operation="REQUEST_SUBMIT_BATCH_JOB"} 5
`))
	version := strings.Fields(must(l.Run(t.Context(), slurmlab.Root, "slurmctld", "-V")))[1]
	got.Expect(t, promlab.Series{`slurm_info{binary="",type="general",version="` + version + `"}`: 1})
}
