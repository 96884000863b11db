package session

import (
	"errors"
	"io/fs"
	"time"

	"github.com/ibprof/ibprof/internal/atomicfile"
)

// Job is what is known of the job or command that a session records. Whatever
// could not be had is empty.
type Job struct {
	Scheduler string `json:"scheduler,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	ID        string `json:"id,omitempty"`
	Restart   int    `json:"restart,omitempty"`
	Name      string `json:"name,omitempty"`
	User      string `json:"user,omitempty"`
	Account   string `json:"account,omitempty"`
	Partition string `json:"partition,omitempty"` // or queue
	ArrayJob  string `json:"array_job_id,omitempty"`
	ArrayTask string `json:"array_task_id,omitempty"`
	HetJob    string `json:"het_job_id,omitempty"`
	// Nodes are the hosts that should record; one that does not is missing.
	Nodes []string `json:"nodes,omitempty"`
	// GPUs is the number allocated to the whole job.
	GPUs    *int     `json:"gpus,omitempty"`
	Command []string `json:"command,omitempty"`
	// Transport holds NAME=value for the variables that steer communication.
	Transport []string `json:"transport_variables,omitempty"`
	// ExitCode is as a shell gives it: 128+n for signal n.
	ExitCode *int   `json:"exit_code,omitempty"`
	Steps    []Step `json:"steps,omitempty"`
	// Others are the jobs that ran on the cluster during this one.
	Others []OtherJob `json:"other_jobs,omitempty"`
}

// Step is one step of a job.
type Step struct {
	ID    string    `json:"id"`
	Name  string    `json:"name,omitempty"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

// OtherJob is a job that ran at the same time. Where identities are private it
// has only its nodes and times.
type OtherJob struct {
	ID    string    `json:"id,omitempty"`
	User  string    `json:"user,omitempty"`
	Nodes []string  `json:"nodes"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

// Job is the latest that is known of the job. With an error, it is what the
// manifest says.
func (s *Session) Job() (Job, error) {
	var job Job
	if err := s.ReadJSON(jobFile, &job); errors.Is(err, fs.ErrNotExist) {
		return s.Manifest.Job, nil
	} else if err != nil {
		return s.Manifest.Job, err
	}
	return job, nil
}

// SetJob stores what has become known of the job. Only the leader calls it.
func (s *Session) SetJob(job Job) error {
	return s.WriteJSON(jobFile, atomicfile.Options{Sync: true}, job)
}
