package findings

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// rivalry is the job's I/O on a file system, split by whether others outweighed it.
type rivalry struct {
	// contended and calm have the job's rate, and others and calmOthers theirs in the same steps.
	contended, calm, others, calmOthers stretch
}

// lustreContention reports that others loaded the file system during the job's
// I/O. On a large system they always do, so it warns only with a sign of harm:
// the job was slower then than otherwise, or the targets' replies were slow.
func (q *inquiry) lustreContention() {
	for _, fs := range q.mounted() {
		if fs.Server == nil {
			continue
		}
		r := q.rivalryOn(fs)
		if !q.sustained(r.contended, q.jobSeen(fs.Client.Write)) {
			continue
		}
		f := Finding{Code: LustreContention, Severity: Info, Area: Storage, Actor: Administrator, Subjects: []string{fs.Name},
			Message: fmt.Sprintf("For %s of the job's I/O, others moved at least %s on %s, and the job %s.",
				lasting(r.contended.time), units.ByteRate(r.others.mean()), fs.Name, units.ByteRate(r.contended.mean())),
			Advice: "The servers' job_stats show whose load it was. Run at another time, the job's I/O may be faster.",
			Evidence: []Figure{byteRateOf("others", "others, at least", r.others.mean()), byteRateOf("job", "the job", r.contended.mean()),
				secondsOf("contended", "for", r.contended.time)}}
		if r.slowed() {
			f.Severity = Warning
			f.fold("Otherwise the job moved "+units.ByteRate(r.calm.mean())+".", byteRateOf("calm", "the job otherwise", r.calm.mean()))
		}
		// A target that the job overloads by itself is slow too.
		if reply := q.replyTime(fs.Client.OSTs, r.contended.span); reply >= q.limits.ReplySeconds && q.about(fs, LustreHotTarget) == nil {
			f.Severity = Warning
			f.fold("Replies took up to "+lasting(reply)+" on average.", secondsOf("reply", "a reply took", reply))
		}
		if f.Severity == Info {
			f.Actor, f.Advice = Nobody, "Nothing shows that this slowed the job."
		}
		q.report(r.contended.span, f)
	}
}

// rivalryOn compares the steps within the job's bursts of I/O. The servers'
// rates are means over longer times, so the job's part of them is taken to be
// the greatest of its rates nearby.
func (q *inquiry) rivalryOn(fs *merge.Filesystem) (r rivalry) {
	// Hosts whose recording ended early are taken to have gone on like the rest.
	complete := slices.DeleteFunc(slices.Clone(q.hosts), func(h *host) bool { return h.State == session.Interrupted || h.State == session.Missing })
	scale := float64(len(q.hosts)) / float64(max(1, len(complete)))
	for i := 1; i+1 < q.Grid.Len; i++ {
		before, own, after := bytesAt(fs.Client.IO, i-1), bytesAt(fs.Client.IO, i), bytesAt(fs.Client.IO, i+1)
		_, ownKnown := rateAt(fs.Client.Write.Series, i)
		_, known := fs.Server.Write.RateAt(q.Grid.Time(i))
		if !known || !ownKnown || min(before, own, after) < q.limits.TrafficFloor/10 {
			continue
		}
		during, near := step(q.Grid, i), scale*max(before, own, after)
		if others := max(0, bytesAt(fs.Server.IO, i)-near); others >= max(q.limits.OthersIO*near, q.limits.TrafficFloor) {
			r.contended.add(during, own)
			r.others.add(during, others)
		} else {
			r.calm.add(during, own)
			r.calmOthers.add(during, others)
		}
	}
	return r
}

// slowed reports whether the job was faster when others did less. That it was
// faster at some time shows only that it has phases.
func (r rivalry) slowed() bool {
	const slower, leastSteps = 0.75, 3
	return r.calm.steps >= leastSteps && r.contended.mean() < slower*r.calm.mean() && r.calmOthers.mean() < r.others.mean()/2
}

// replyTime is the greatest mean time to a reply, in seconds, of the readings
// that touch a span and have enough requests for a mean.
func (q *inquiry) replyTime(to merge.Requests, during span) (seconds float64) {
	rpcs, wait := to.RPCs.Series, to.Wait.Series
	for i := 0; rpcs != nil && wait != nil && rpcs.Grid == wait.Grid && i < rpcs.Len; i++ {
		if n := float64(rpcs.Values[i]); n >= q.limits.Samples && step(rpcs.Grid, i).overlaps(during) {
			seconds = max(seconds, float64(wait.Values[i])/1e6/n)
		}
	}
	return seconds
}
