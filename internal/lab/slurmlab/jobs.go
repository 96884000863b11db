package slurmlab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Run runs a command on the login node; see [Machine.Run].
func (l *Lab) Run(ctx context.Context, u User, args ...string) (string, error) {
	return l.Controller.Run(ctx, u, args...)
}

// Sbatch submits a shell script, given without its "#!" line, and returns the
// job's id. The job starts in the shared folder.
func (l *Lab) Sbatch(ctx context.Context, u User, script string, flags ...string) (string, error) {
	args := slices.Concat([]string{"sbatch", "--parsable", "--output=slurm-%j.out"}, flags, []string{"--wrap", script})
	return l.Run(ctx, u, args...)
}

// Output returns what a job has written to stdout and stderr so far.
func (l *Lab) Output(job string) string {
	text, _ := os.ReadFile(filepath.Join(l.Shared, "slurm-"+job+".out"))
	return string(text)
}

// WaitRunning returns once the job runs. Its prologs may still be running.
func (l *Lab) WaitRunning(ctx context.Context, job string) error {
	return poll(ctx, "job "+job+" to run", func() bool { return slices.Contains(l.states(ctx, job), "RUNNING") })
}

// Resume lets a requeued job start again without the usual two minutes' wait.
func (l *Lab) Resume(ctx context.Context, job string) error {
	if err := poll(ctx, "job "+job+" to be requeued", func() bool { return slices.Contains(l.states(ctx, job), "PENDING") }); err != nil {
		return err
	}
	// A node refuses a start in the same second as the last run's end.
	_, err := l.Run(ctx, Root, "scontrol", "update", "JobId="+job, "StartTime=now+2")
	return err
}

// Wait returns a job's final state, such as COMPLETED or CANCELLED, once the
// epilogs of all its tasks and components have returned.
func (l *Lab) Wait(ctx context.Context, job string) (string, error) {
	active := func(state string) bool {
		return slices.Contains([]string{"", "PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUED"}, state)
	}
	var states []string
	err := poll(ctx, "job "+job+" to end", func() bool {
		states = l.states(ctx, job)
		return !slices.ContainsFunc(states, active)
	})
	return states[0], err
}

func (l *Lab) states(ctx context.Context, job string) []string {
	out, _ := l.Run(ctx, Root, "squeue", "--noheader", "--states=all", "--format=%T", "--jobs="+job)
	return strings.Split(out, "\n")
}

// WaitIdle returns once every node is idle, and fails as soon as one is drained.
func (l *Lab) WaitIdle(ctx context.Context) error {
	var out string
	err := poll(ctx, "idle nodes", func() bool {
		out, _ = l.Run(ctx, Root, "sinfo", "--noheader", "--partition=batch", "--format=%T %N %E")
		return strings.Contains(out, "drain") || strings.HasPrefix(out, "idle node[0001-0004]")
	})
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if strings.Contains(out, "drain") {
		return fmt.Errorf("a node is drained: %s", out)
	}
	return nil
}
