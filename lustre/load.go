package lustre

import (
	"time"

	"github.com/ibprof/ibprof/lustre/internal/load"
	"github.com/ibprof/ibprof/lustre/internal/record"
)

type (
	// Window says what time to integrate, in what steps, and for which job.
	Window = load.Window
	// Integrator takes records in any order with Add, and gives their [Load] with Finish.
	Integrator = load.Integrator
	// Load is what the servers did in a window.
	Load = load.Load
	// FilesystemLoad is everybody's load on one file system, and the job's part.
	FilesystemLoad = load.Filesystem
	// TargetLoad is the load on one OST or MDT.
	TargetLoad = load.Target
	// ServerLoad is one server's CPU, memory and load.
	ServerLoad = load.Server
	// Traffic is bytes read, bytes written and metadata operations.
	Traffic = load.Traffic
	// Rate is a total and its course, with their quality marks.
	Rate = load.Rate

	// Latest keeps the newest value of each series.
	Latest = load.Latest
	// Reading is one series' newest value.
	Reading = load.Reading
)

// What a [Reading] measures.
const (
	KindOther     = record.Other     // an unknown metric or unit
	KindRead      = record.Read      // bytes a second
	KindWrite     = record.Write     // bytes a second
	KindOperation = record.Operation // metadata operations a second
	KindCapacity  = record.Capacity  // bytes or inodes
	KindServer    = record.Server    // CPU, memory or load
)

// NewIntegrator returns an integrator for the window.
func NewIntegrator(w Window) (*Integrator, error) { return load.New(w) }

// NewLatest returns a view that forgets a series maxAge after its last record
// arrived. jobTag is as in [Window]; records that carry it are left out.
func NewLatest(maxAge time.Duration, jobTag string, now func() time.Time) *Latest {
	return load.NewLatest(maxAge, jobTag, now)
}

// JobFilter keeps other jobs out of one job's records.
type JobFilter = load.JobFilter

// NewJobFilter returns the filter for a job, a tag and a format as in [Window].
func NewJobFilter(job, tag, format string) (*JobFilter, error) {
	return load.NewJobFilter(job, tag, format)
}
