package jobview

import (
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/counter"
	"github.com/ibprof/ibprof/internal/exporter/metric"
)

// maxFilesystems bounds the series of a job whose nodes mount a great many.
const maxFilesystems = 16

type page struct {
	*metric.Page
	// live says that amounts are rates.
	live bool
}

// amountHelp describes the metrics that are shown as rates or totals.
func amountHelp(f session.Figure) string {
	switch mount := f.Mount != ""; {
	case mount && f.Metric == counter.ReadBytes:
		return "Bytes read from Lustre"
	case mount && f.Metric == counter.WriteBytes:
		return "Bytes written to Lustre"
	case mount && f.Metric == counter.MetadataOps:
		return "Lustre's metadata operations"
	case mount:
		return ""
	}
	return map[string]string{
		counter.XmitBytes: "Bytes sent on RDMA ports", counter.RcvBytes: "Bytes received on RDMA ports",
		counter.XmitPackets: "Packets sent on RDMA ports", counter.RcvPackets: "Packets received on RDMA ports",
		counter.XmitWait: "Ticks in which a port had data queued and sent nothing",
	}[f.Metric]
}

// errorClass is empty for a metric that counts no errors.
func errorClass(name string) string {
	return map[counter.Class]string{
		counter.LinkError: "link_error", counter.LinkDown: "link_down", counter.Discard: "discard",
		counter.Retry: "retry", counter.Congestion: "congestion", counter.Failure: "failure",
	}[counter.Named(name).Class]
}

func (p page) job(figures []session.Figure) {
	var filesystems []string
	for _, f := range figures {
		if f.Mount == "" {
			p.amount("ibprof_job_", f)
			if class := errorClass(f.Metric); class != "" {
				add(p.Gauge("ibprof_job_errors", "What an error counter has counted on the job's ports."), f, "class", class, "counter", f.Metric)
			}
			continue
		}
		if !slices.Contains(filesystems, f.Mount) && len(filesystems) < maxFilesystems {
			filesystems = append(filesystems, f.Mount)
		}
		if slices.Contains(filesystems, f.Mount) {
			p.amount("ibprof_job_lustre_", f, "filesystem", f.Mount)
		}
	}
}

// host gives fewer series than job: no packets, and sums over the file systems
// and over each class of errors.
func (p page) host(h Host) {
	p.Gauge("ibprof_job_host_reporting", "Whether a host of the job has its full part in the figures.").Bool(metric.With("host", h.Name), h.Reporting)
	var storage, errors []session.Figure
	for _, f := range h.Figures {
		switch class := errorClass(f.Metric); {
		case f.Mount != "":
			f.Mount = "all"
			storage = session.AddFigure(storage, f)
		case class != "":
			f.Metric = class
			errors = session.AddFigure(errors, f)
		case f.Metric != counter.XmitPackets && f.Metric != counter.RcvPackets:
			p.amount("ibprof_job_host_", f, "host", h.Name)
		}
	}
	for _, f := range storage {
		p.amount("ibprof_job_host_lustre_", f, "host", h.Name)
	}
	for _, f := range errors {
		add(p.Gauge("ibprof_job_host_errors", "What a class of error counters has counted on a host's ports."), f, "host", h.Name, "class", f.Metric)
	}
}

func (p page) amount(prefix string, f session.Figure, labels ...string) {
	name, help := prefix+counter.ColumnName(f.Metric), amountHelp(f)
	switch {
	case help == "":
	case p.live:
		add(p.Gauge(name+"_per_second", help+" a second, between the last two shipments."), f, labels...)
	default:
		add(p.Gauge(name, help+", in all."), f, labels...)
	}
}

// add leaves out a figure that is unknown, and labels one that is marked.
func add(to *metric.Family, f session.Figure, labels ...string) {
	if f.Marks != 0 {
		labels = append(slices.Clip(labels), "quality", f.Marks.String())
	}
	if f.Known {
		to.Float(metric.With(labels...), f.Value)
	}
}
