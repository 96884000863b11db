package sched

import (
	"cmp"
	"errors"
)

// ErrNoAllocation says that the process does not run inside a batch job.
var ErrNoAllocation = errors.New("not inside a Slurm or PBS job")

// Allocation is the job that a process runs in.
type Allocation struct {
	// Job stands for all of a heterogeneous job: it has the first component's
	// ID, and the nodes of every component.
	Job Job
	// Components are the jobs that hooks see: one, unless the job is heterogeneous.
	Components []Component

	slots []string // the lines of the PBS node file
}

// Component is a part of an allocation with a job id of its own.
type Component struct {
	ID    string
	Nodes []string
}

// CurrentAllocation reads a job's own environment, and under PBS its node file.
func CurrentAllocation(environ []string, hostname string) (Allocation, error) {
	env := environment(environ)
	switch {
	// Slurm's qsub wrapper sets PBS variables too, so Slurm comes first.
	case env.get("SLURM_JOB_ID", "SLURM_JOBID") != "":
		return slurmAllocation(env)
	case env.get("PBS_JOBID") != "":
		return pbsAllocation(env, hostname)
	}
	return Allocation{}, ErrNoAllocation
}

// Rank is a process's place among those that one launcher started.
type Rank struct {
	Launcher string // "srun", "mpirun" or "pbsdsh"
	Step     string // Slurm's step, if there is one
	// Global counts over all nodes, and Local on this node, from 0. Either is nil
	// where the launcher does not tell.
	Global, Local *int
}

// CurrentRank reports whether the process was started once a rank, by srun,
// mpirun or pbsdsh, and not by a batch script or an interactive shell.
func CurrentRank(environ []string) (Rank, bool) {
	env := environment(environ)
	step := slurmStep(env)
	// An mpirun starts its daemons with srun, whose variables then number the
	// daemons; so the MPI libraries' own come first.
	for _, names := range [][2]string{
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
		{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK"},
		{"PMI_RANK", "MPI_LOCALRANKID"},
		{"PMI_ID", "MPI_LOCALRANKID"},
		{"PALS_RANKID", "PALS_LOCAL_RANKID"},
	} {
		if global, local := count(env.get(names[0])), count(env.get(names[1])); global != nil && local != nil {
			return Rank{"mpirun", step, global, local}, true
		}
	}
	if step != "" {
		return Rank{"srun", step, count(env.get("SLURM_PROCID")), count(env.get("SLURM_LOCALID"))}, true
	}
	if global := count(env.get("PMIX_RANK", "PMI_RANK")); global != nil {
		return Rank{Launcher: "mpirun", Global: global}, true
	}
	// A PBS job's script is task 1 of node 0.
	if task := env.get("PBS_TASKNUM"); task != "" && (task != "1" || cmp.Or(env.get("PBS_NODENUM"), "0") != "0") {
		return Rank{Launcher: "pbsdsh", Global: count(env.get("PBS_VNODENUM"))}, true
	}
	return Rank{}, false
}

// slurmStep returns the number of the step, unless that is the shell of salloc or
// of "srun --pty", in which the user launches things as a batch script would.
func slurmStep(env environment) string {
	const firstSpecialStep = 0xfffffff0
	step := env.get("SLURM_STEP_ID", "SLURM_STEPID")
	shell := env.get("SLURM_PTY_PORT") != "" && env.get("SLURM_STEP_NUM_TASKS") == "1"
	if n := count(step); n == nil || *n >= firstSpecialStep || shell {
		return ""
	}
	return step
}
