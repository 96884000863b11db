package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/report/internal/page"
)

// Page lays the comparison out for a terminal or a ticket.
func (c *Comparison) Page() page.Page {
	var head, hosts page.Section
	head.Add(page.Paragraph("A: "+c.A.Name()+", "+c.A.Description()), page.Paragraph("B: "+c.B.Name()+", "+c.B.Description()), page.Paragraph(c.Headline()))
	hosts.Heading = "Hosts"
	for _, line := range c.Hosts() {
		hosts.Add(page.Paragraph(line))
	}
	setup := page.Section{Heading: "Set up differently"}
	for _, s := range c.Setup {
		shown := func(value string) string { return page.Shorten(cmp.Or(value, Absent), 200) }
		setup.Add(page.Item(fmt.Sprintf("%s: %s in A, %s in B", s.Name, shown(s.A), shown(s.B))))
	}
	caveat := page.Section{Heading: "How far to trust this"}
	caveat.Add(page.Paragraph(Caveat))
	return page.Page{Title: "ibprof: comparison of two runs", Sections: []page.Section{head, c.findingsSection(), c.rowSection(), hosts, setup, caveat}}
}

func (c *Comparison) findingsSection() page.Section {
	s, t := page.Section{Heading: "Verdict and findings"}, page.Table{Header: []string{"", "A", "B"}, Align: "lll"}
	for _, v := range c.Verdicts {
		t.Rows = append(t.Rows, []string{string(v.Area), string(v.A), string(v.B)})
	}
	s.Add(t)
	for _, p := range c.Findings {
		f := p.Either()
		text := fmt.Sprintf("%s, %s: %s", p.Where(), f.Severity, f.Code)
		if p.A != nil && p.B != nil {
			text = fmt.Sprintf("%s, %s in A and %s in B: %s. In B", p.Where(), p.A.Severity, p.B.Severity, f.Code)
			s.Add(page.Item(text + ": " + f.Message))
			continue
		}
		s.Add(page.Item(strings.TrimSpace(text + ". " + f.Message + " " + c.Doubt(p))))
	}
	if len(c.Findings) == 0 {
		s.Add(page.Paragraph("Neither run has a finding."))
	}
	return s
}

func (c *Comparison) rowSection() page.Section {
	s, t := page.Section{Heading: "Figures, the greatest difference first"}, page.Table{Header: []string{"", "A", "B", "B against A"}, Align: "lrrr"}
	for _, r := range c.Rows {
		if r.Known() && r.A == r.B && r.A.Number == 0 && r.A.Marks == 0 {
			continue
		}
		t.Rows = append(t.Rows, []string{r.Label, r.text(r.A), r.text(r.B), r.Change()})
	}
	s.Add(t)
	if slices.ContainsFunc(c.Rows, func(r Row) bool { return r.A.Marks|r.B.Marks != 0 }) {
		s.Add(page.Paragraph("* marks a lower bound, an estimate or a figure that includes other jobs; that run's report says which."))
	}
	return s
}

func (r Row) text(v Value) string {
	switch {
	case !v.Known:
		return "unknown"
	case v.Marks != 0:
		return "*" + r.Write(v.Number)
	}
	return r.Write(v.Number)
}
