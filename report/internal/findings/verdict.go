package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
)

const unseen = "ibprof does not see GPUs, NVLink, or the application's own work."

func (q *inquiry) verdicts() []Verdict {
	var all []Verdict
	for _, area := range []struct {
		Area
		otherwise func() (Standing, string)
	}{{Links, q.linksSeen}, {Fabric, q.fabricSeen}, {Storage, q.storageSeen}} {
		v := Verdict{Area: area.Area, Standing: Implicated, Reason: q.charges(area.Area)}
		if v.Reason == "" {
			v.Standing, v.Reason = area.otherwise()
		}
		all = append(all, v)
	}
	return all
}

// charges names the warnings about an area, or is empty.
func (q *inquiry) charges(area Area) string {
	var charges []string
	for _, f := range q.found {
		if f.Area != area || f.Severity == Info {
			continue
		}
		if charge := f.Code; len(f.Subjects) == 0 || strings.HasPrefix(f.Subjects[0], "job:") {
			charges = append(charges, charge)
		} else {
			charges = append(charges, charge+" at "+f.Subjects[0])
		}
	}
	if len(charges) == 0 {
		return ""
	}
	return "See " + some(charges) + "."
}

func (q *inquiry) linksSeen() (Standing, string) {
	var up, watched int
	for _, p := range q.ports {
		if p.hadLink() {
			if up++; p.watchesErrors() {
				watched++
			}
		}
	}
	switch {
	case up == 0:
		return NotObserved, "No RDMA port with a link was recorded."
	case watched == 0:
		return NotObserved, "The ports' error counters were full, absent or unreadable."
	}
	reason := "No fault showed on " + units.Plural(watched, "port") + "."
	if slices.ContainsFunc(q.found, func(f *Finding) bool { return f.Area == Links }) {
		reason = "Nothing on " + units.Plural(watched, "port") + " was bad enough for a warning."
	}
	if watched < up {
		reason += fmt.Sprintf(" The errors of %d more are unknown.", up-watched)
	}
	if silent := slices.DeleteFunc(slices.Clone(q.hosts), func(h *host) bool { return h.Samples > 0 }); len(silent) > 0 {
		reason += " Nothing is known of " + units.Plural(len(silent), "host") + "."
	}
	return NoEvidence, reason
}

func (q *inquiry) fabricSeen() (Standing, string) {
	if !slices.ContainsFunc(q.hosts, func(h *host) bool { return q.enough(h.seen) }) {
		return NotObserved, fmt.Sprintf("Stalls are judged from %g samples on.", q.limits.Samples)
	}
	var links, waits int
	for i := 0; q.swept() && i < len(q.Fabric.Links); i++ {
		if l := &q.Fabric.Links[i]; l.Job && l.From.Host == "" {
			if links++; l.WaitSeconds > q.whole().seconds()/2 && l.Wait.Marks&series.Saturated == 0 {
				waits++
			}
		}
	}
	if 2*waits > links {
		return NoEvidence, "No fault or congestion showed on " + units.Plural(waits, "switch port") + "."
	}
	switches := "the switches were not read"
	if q.swept() {
		switches = "too little is known of the switches"
	}
	var rails, watched int
	for _, h := range q.hosts {
		for _, p := range h.rails() {
			if rails++; p.waitSeen.time >= (1-q.limits.Gap)*h.seen.time && p.Facts().LinkLayer != "Ethernet" || p.watchesMarks() {
				watched++
			}
		}
	}
	if rails == 0 {
		return NotObserved, "No compute port had a link of known rate to judge stalls by, and " + switches + "."
	} else if 2*watched <= rails {
		return NotObserved, "The ports' wait counters were full or absent, and " + switches + "."
	}
	standing, reason := q.stallsSeen(switches)
	if watched < rails {
		reason += " The stalls of " + units.Plural(rails-watched, "port") + " are unknown."
	}
	return standing, reason
}

// stallsSeen says what the hosts' ports tell of a fabric that drew no warning.
func (q *inquiry) stallsSeen(switches string) (Standing, string) {
	stalled := q.portsWhere(func(p *port) bool { return q.sustained(p.stalled, p.waitSeen) })
	dropping := q.portsWhere(func(p *port) bool { return p.count("xmit_discards") >= q.limits.Errors })
	switch {
	case len(stalled) > 0 && !slices.ContainsFunc(q.hosts, q.isBusy):
		return NotObserved, some(stalled) + " stalled, but the job moved too little to judge by, and " + switches + "."
	case len(stalled) > 0:
		return NoEvidence, "The job's own traffic or links can explain its stalls, but " + switches + "."
	case len(dropping) > 0 && q.charges(Links) == "":
		return NotObserved, some(dropping) + " discarded packets for no cause that was seen, and " + switches + "."
	}
	return NoEvidence, "The job's ports met no congestion, but " + switches + "."
}

func (q *inquiry) portsWhere(holds func(*port) bool) (names []string) {
	for _, p := range q.ports {
		if holds(p) {
			names = append(names, p.name)
		}
	}
	return names
}

// watchesMarks reports whether a RoCE port counts congestion notices.
func (p *port) watchesMarks() bool {
	return p.Facts().LinkLayer == "Ethernet" && (p.Metric("rp_cnp_handled").Total.Known || p.Metric("cnpHandled").Total.Known)
}

func (q *inquiry) storageSeen() (Standing, string) {
	var used, blind []string
	judged := false
	for _, fs := range q.mounted() {
		seen := q.jobSeen(fs.Client.Write)
		if judged = judged || q.enough(seen); !q.sustained(q.busyWith(fs), seen) {
			continue
		}
		if used = append(used, fs.Name); fs.Server == nil || !fs.Server.Bytes().Known {
			blind = append(blind, fs.Name)
		}
	}
	switch {
	case len(q.mounted()) == 0:
		return NotObserved, "No Lustre client was recorded, and other storage is not seen."
	case !judged:
		return NotObserved, fmt.Sprintf("I/O is judged from %g samples on.", q.limits.Samples)
	case len(blind) > 0:
		return NotObserved, "The job's own I/O drew no warning, but others' load on " + some(blind) + " is unknown."
	case len(used) == 0:
		return NoEvidence, "The job did little I/O on Lustre. Other storage is not seen."
	}
	return NoEvidence, "No job's load on " + some(used) + " drew a warning."
}
