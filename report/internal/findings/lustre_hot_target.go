package findings

import (
	"fmt"

	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// lustreHotTarget reports a job whose I/O goes mostly to one of many OSTs.
func (q *inquiry) lustreHotTarget() {
	const leastTargets = 3
	for _, fs := range q.mounted() {
		hot, most, all, targets := hottest(fs)
		busy := q.busyWith(fs)
		// The calls may have been served from the cache, so the floor holds for the target too.
		if targets < leastTargets || !q.sustained(busy, q.jobSeen(fs.Client.Write)) || most < q.limits.HotTarget*all || most < q.limits.TrafficFloor*busy.time/2 {
			continue
		}
		name := fs.Name + "/" + hot.Name
		f := Finding{Code: LustreHotTarget, Severity: Warning, Area: Storage, Actor: User, Subjects: []string{name, fs.Name},
			Message: fmt.Sprintf("%s of the job's %s went to or from %s, one of %d targets.", units.Percent(most/all), units.Bytes(all), name, targets),
			Advice:  "Stripe large files over more targets: lfs setstripe -c on their folder, before they are written.",
			Evidence: []Figure{shareOf("target", "on this target", most/all), bytesOf("target", "read and written there", most),
				countOf("targets", "targets", float64(targets)), secondsOf("io", "time in I/O", busy.time)}}
		weakenIfShared(&f, q.hosts)
		q.report(busy.span, f)
	}
}

// hottest finds the OST with most of the job's bytes, and counts all OSTs and their bytes.
func hottest(fs *merge.Filesystem) (hot *merge.LustreTarget, most, all float64, targets int) {
	for _, t := range fs.Targets {
		if t.MDT {
			continue
		}
		bytes := float64(t.Client.Read.Total.Value + t.Client.Write.Total.Value)
		if all, targets = all+bytes, targets+1; bytes > most {
			hot, most = t, bytes
		}
	}
	return hot, most, all, targets
}
