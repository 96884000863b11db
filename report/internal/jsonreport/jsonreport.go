// Package jsonreport is the JSON form of a report. Its keys are a promise:
// they may be added to and never changed. Counts are exact integers, and what
// is unknown is null or absent.
package jsonreport

import (
	"encoding/json"
	"io"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/report/internal/findings"
	"github.com/ibprof/ibprof/report/internal/merge"
)

const formatVersion = 1

type document struct {
	FormatVersion int         `json:"format_version"`
	Session       sessionInfo `json:"session"`
	Verdict       verdict     `json:"verdict"`
	Findings      []finding   `json:"findings"`
	counted
	Imbalance imbalance     `json:"imbalance"`
	Fabric    *fabricInfo   `json:"fabric,omitempty"`
	Lustre    *lustreInfo   `json:"lustre,omitempty"`
	Recorder  cost          `json:"recorder"`
	Notes     []record.Note `json:"notes"`
	Hosts     []host        `json:"hosts"`
}

type sessionInfo struct {
	ID          string             `json:"id"`
	JobID       *string            `json:"job_id"`
	User        string             `json:"user,omitempty"`
	Start       time.Time          `json:"start"`
	End         time.Time          `json:"end"`
	ExitCode    *int               `json:"exit_code"`
	Seconds     float64            `json:"duration_seconds"`
	StepSeconds float64            `json:"step_seconds"`
	Windowed    bool               `json:"windowed,omitempty"`
	Simulated   bool               `json:"simulated"`
	Scheduler   string             `json:"scheduler,omitempty"`
	Cluster     string             `json:"cluster,omitempty"`
	Restart     int                `json:"restart,omitempty"`
	Name        string             `json:"job_name,omitempty"`
	Account     string             `json:"account,omitempty"`
	Partition   string             `json:"partition,omitempty"`
	ArrayJob    string             `json:"array_job_id,omitempty"`
	ArrayTask   string             `json:"array_task_id,omitempty"`
	HetJob      string             `json:"het_job_id,omitempty"`
	GPUs        *int               `json:"gpus,omitempty"`
	Command     []string           `json:"command,omitempty"`
	Transport   []string           `json:"transport_variables,omitempty"`
	Steps       []session.Step     `json:"steps,omitempty"`
	Others      []session.OtherJob `json:"other_jobs,omitempty"`
}

type imbalance struct {
	Hosts *balance `json:"hosts"`
	Rails *balance `json:"rails"`
}

// Write writes the report.
func Write(w io.Writer, r *merge.Result, d findings.Diagnosis) error {
	overhead := r.Overhead()
	doc := document{
		FormatVersion: formatVersion, Session: describe(r), counted: trafficOf(&r.Sum, false),
		Verdict: verdictOf(d), Findings: findingsOf(d),
		Imbalance: imbalance{balanceOf(r.HostBalance), balanceOf(r.RailBalance)},
		Fabric:    fabricOf(r), Lustre: lustreOf(r),
		Recorder: costOf(overhead.Cost), Notes: append([]record.Note{}, r.Notes...), Hosts: []host{},
	}
	for _, h := range r.Hosts {
		doc.Hosts = append(doc.Hosts, hostOf(h))
	}
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(doc)
}

func describe(r *merge.Result) sessionInfo {
	j := r.Job
	info := sessionInfo{ID: r.Manifest.ID, User: j.User, Start: r.Start.Time(), End: r.End.Time(), ExitCode: j.ExitCode,
		Seconds: (r.End - r.Start).Seconds(), StepSeconds: r.Grid.Step.Seconds(), Windowed: r.Windowed, Simulated: r.Manifest.Simulated,
		Scheduler: j.Scheduler, Cluster: j.Cluster, Restart: j.Restart, Name: j.Name, Account: j.Account, Partition: j.Partition,
		ArrayJob: j.ArrayJob, ArrayTask: j.ArrayTask, HetJob: j.HetJob, GPUs: j.GPUs, Command: j.Command, Transport: j.Transport,
		Steps: j.Steps, Others: j.Others}
	if j.ID != "" {
		info.JobID = &j.ID
	}
	return info
}
