package summary

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/report/internal/findings"
	"github.com/ibprof/ibprof/report/internal/merge"
	"github.com/ibprof/ibprof/report/internal/page"
)

func verdict(d findings.Diagnosis) page.Section {
	s := page.Section{Heading: "Verdict"}
	titles := map[findings.Area]string{findings.Links: "The nodes' links", findings.Fabric: "The fabric", findings.Storage: "Storage"}
	for _, v := range d.Verdicts {
		s.Add(page.Item(fmt.Sprintf("%s: %s. %s", titles[v.Area], v.Standing, v.Reason)))
	}
	s.Add(page.Paragraph(d.Unseen))
	return s
}

func found(r *merge.Result, d findings.Diagnosis) page.Section {
	s := page.Section{Heading: "Findings"}
	leads := map[findings.Actor]string{findings.User: "User: ", findings.Administrator: "Administrator: "}
	for _, f := range d.Findings {
		when := ""
		if f.From > r.Start || f.To < r.End {
			when = ", " + offset(r, f.From) + "-" + offset(r, f.To)
		}
		s.Add(page.Item(fmt.Sprintf("%s (%s%s): %s %s%s", f.Code, f.Severity, when, f.Message, leads[f.Actor], f.Advice)))
	}
	return s
}

// told reports whether a finding accounts for the rise of a port's counter: it
// has that among its evidence, or it explains the retries of the whole job.
func told(d findings.Diagnosis, subject, counter string, isRetry bool) bool {
	return slices.ContainsFunc(d.Findings, func(f findings.Finding) bool {
		has := func(key string) bool {
			return slices.ContainsFunc(f.Evidence, func(e findings.Figure) bool { return e.Key == key })
		}
		return has(counter) && slices.Contains(f.Subjects, subject) || isRetry && (f.Code == findings.RDMARetries || has(findings.Retransmissions))
	})
}
