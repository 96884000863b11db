package html

import (
	"slices"
	"strings"

	"github.com/ibprof/ibprof/report/internal/findings"
)

// maxSubjects is the most subjects that a finding lists by name.
const maxSubjects = 8

type finding struct {
	findings.Finding
	Number int
	// Shown are its first subjects, and More the number of the others.
	Shown []string
	More  int
	// When is its time in words; Left and Right are that as shares of the axis.
	When        string
	Left, Right float64
	Links       []link
}

type link struct{ ID, Title string }

// Width is the share of the axis that it lasted, but enough to see.
func (f *finding) Width() float64 { return max(f.Right-f.Left, 0.003) }

// Throughout reports whether it lasted for nearly all of the time.
func (f *finding) Throughout() bool { return f.Width() > 0.95 }

// Who heads the advice.
func (f *finding) Who() string {
	switch f.Actor {
	case findings.User:
		return "For the user"
	case findings.Administrator:
		return "For the administrator"
	}
	return "Advice"
}

func (b *builder) addFindings() {
	for i, found := range b.diagnosis.Findings {
		f := &finding{Finding: found, Number: i + 1, Shown: found.Subjects[:min(len(found.Subjects), maxSubjects)], Right: 1}
		if f.More = len(f.Subjects) - len(f.Shown); f.To != 0 {
			f.When, f.Left, f.Right = b.axis.between(f.From, f.To), b.axis.at(f.From), b.axis.at(f.To)
		}
		b.findings = append(b.findings, f)
		for _, subject := range f.Subjects {
			host, _, _ := strings.Cut(subject, "/")
			for _, key := range []string{subject, host} {
				if b.named[key] == nil && f.Severity != findings.Info {
					b.named[key] = f
				}
			}
		}
	}
}

// evidenceFor lists the parts of the page that bear a finding out, best first.
func evidenceFor(f *finding) []string {
	switch f.Code {
	case "link-errors", "link-flap", "rdma-retries":
		return []string{"faults", "errors", "fabric", "sent"}
	case "link-degraded":
		return []string{"faults", "ports", "fabric", "sent"}
	case "congestion", "noisy-neighbour":
		return []string{"fabric", "link-load", "foreign", "wait"}
	case "link-saturated":
		return []string{"sent", "received", "link-load"}
	case "scattered-placement":
		return []string{"fabric", "leaves"}
	case "idle-rail":
		return []string{"rails", "ports"}
	case "imbalance":
		return []string{"sent", "received", "hosts"}
	case "small-messages":
		return []string{"packets", "sent"}
	case "tcp-fallback":
		return []string{"net", "ipoib", "sent"}
	case "lustre-hot-target":
		return []string{"target-load", "targets"}
	case "metadata-storm":
		return []string{"all-metadata", "metadata", "operations"}
	case "data-gaps":
		return []string{"quality"}
	}
	if f.Area == findings.Storage {
		return []string{"lustre", "all-written", "all-read", "targets"}
	}
	return nil
}

// linkEvidence ties each finding to the parts that this page has, and shows its
// time on the charts among them.
func (b *builder) linkEvidence(sections []*section) {
	titles, charts := map[string]string{}, map[string]*chart{}
	for _, s := range sections {
		titles[s.ID] = s.Title
		for _, c := range s.Charts {
			titles[c.ID], _, _ = strings.Cut(c.Title, ":")
			charts[c.ID] = c
		}
		for _, t := range s.Tables {
			titles[t.ID] = t.Title
		}
	}
	for _, f := range b.findings {
		for _, id := range append(evidenceFor(f), "overview") {
			if titles[id] != "" && (id != "overview" || len(f.Links) == 0) {
				f.Links = append(f.Links, link{id, titles[id]})
			}
			if c := charts[id]; c != nil && !f.Throughout() {
				c.Spans = append(c.Spans, f)
			}
		}
	}
}

type verdict struct {
	findings.Verdict
	Title, Class string
	Findings     []*finding
}

func areaTitle(a findings.Area) string {
	switch a {
	case findings.Links:
		return "The nodes' links"
	case findings.Fabric:
		return "The fabric"
	case findings.Storage:
		return "Storage"
	}
	return string(a)
}

func standingClass(s findings.Standing) string { return strings.ReplaceAll(string(s), " ", "-") }

func (b *builder) verdicts() (all []verdict) {
	for _, v := range b.diagnosis.Verdicts {
		own := slices.DeleteFunc(slices.Clone(b.findings), func(f *finding) bool { return f.Area != v.Area || f.Severity == findings.Info })
		all = append(all, verdict{v, areaTitle(v.Area), standingClass(v.Standing), own})
	}
	return all
}
