package findings

import (
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/internal/units"
	"github.com/ibprof/ibprof/report/internal/merge"
)

// intrusion is what is known of others' traffic on a root link.
type intrusion struct {
	*root
	// onLink and onLeaf are the bytes that at least were not the job's, on the
	// link itself and on all links between its leaf and other switches.
	onLink, onLeaf float64
	// suspect is nil where no job stands out. Its hosts moved bytes through the
	// leaf while the link was a root, and otherwise at the share elsewhen of that rate.
	suspect         *merge.Neighbour
	bytes, elsewhen float64
}

// noisyNeighbours reports the roots that carried others' traffic, one finding
// for each suspect, and returns the rest.
func (q *inquiry) noisyNeighbours(roots []*root) (own []*root) {
	var groups [][]intrusion
	for _, r := range roots {
		in := q.intrusionOn(r)
		if in.suspect == nil && max(in.onLink, in.onLeaf) < q.limits.Foreign*float64(r.load.Bytes.Value) {
			own = append(own, r)
			continue
		}
		i := slices.IndexFunc(groups, func(g []intrusion) bool {
			return g[0].suspect == in.suspect || (in.suspect == nil || g[0].suspect == nil) && g[0].held.overlaps(r.held.span)
		})
		switch {
		case i < 0:
			groups = append(groups, []intrusion{in})
		case groups[i][0].suspect == nil && in.suspect != nil:
			groups[i] = slices.Insert(groups[i], 0, in)
		default:
			groups[i] = append(groups[i], in)
		}
	}
	for _, group := range groups {
		q.reportNeighbour(group)
	}
	return own
}

func (q *inquiry) intrusionOn(r *root) intrusion {
	f, in := q.Fabric, intrusion{root: r, onLink: float64(r.load.Foreign.Value)}
	for _, at := range r.steps {
		for _, bound := range f.Steps[at].Leaves {
			switch bound.Leaf.GUID {
			case r.From.Node:
				in.onLeaf += float64(bound.Out.Value)
			case r.To.Node:
				in.onLeaf += float64(bound.In.Value)
			}
		}
	}
	// A suspect moved enough to matter, and more than all other neighbours together.
	var all float64
	for i := range f.Neighbours {
		bytes, elsewhen := q.crossed(&f.Neighbours[i], r)
		if all += bytes; bytes > in.bytes {
			in.suspect, in.bytes, in.elsewhen = &f.Neighbours[i], bytes, elsewhen
		}
	}
	if in.bytes < q.limits.Foreign*float64(r.load.Bytes.Value) || in.bytes <= all/2 {
		in.suspect = nil
	}
	return in
}

// crossed is the traffic of a neighbour's hosts that may have taken a root link
// while it was one, and their rate at other times as a share of that rate.
func (q *inquiry) crossed(n *merge.Neighbour, r *root) (bytes, elsewhen float64) {
	links := n.Crossing(*r.LinkSummary)
	if len(links) == 0 {
		return 0, 0
	}
	// What a job on one leaf both sends and receives may stay there.
	local := max(n.HostsOn(r.From.Node), n.HostsOn(r.To.Node)) >= len(n.Job.Nodes)
	ran := span{series.At(n.Job.Start), series.At(n.Job.End) + series.Second}
	if n.Job.Running {
		ran.to = max(ran.to, q.End)
	}
	var other, otherTime float64
	for at, s := range q.Fabric.Steps {
		var moved float64
		for _, i := range links {
			moved += float64(s.Links[i].Bytes.Value)
			if back, ok := q.Fabric.Reverse(i); ok && local {
				moved -= float64(s.Links[back].Bytes.Value)
			}
		}
		during := span{s.From, s.To}
		if !ran.overlaps(during) {
			moved = 0
		}
		if _, isRoot := slices.BinarySearch(r.steps, at); isRoot {
			bytes += max(0, moved)
		} else {
			other, otherTime = other+max(0, moved), otherTime+during.seconds()
		}
	}
	if otherTime == 0 {
		return bytes, 1
	}
	return bytes, ratio(other/otherTime, bytes/r.held.time)
}

func (q *inquiry) reportNeighbour(group []intrusion) {
	in := group[0]
	roots := make([]*root, len(group))
	for i := range group {
		roots[i] = group[i].root
	}
	f := Finding{Code: NoisyNeighbour, Severity: Warning, Area: Fabric, Actor: Administrator, Subjects: ends(roots), Evidence: in.figures(),
		Message: fmt.Sprintf("The job had to share %s: %s.", in.title(), q.fullness(in.root)) + in.effect(),
		Advice:  "Keep jobs on leaves of their own (topology-aware scheduling), or turn on adaptive routing. Run at another time, the job may be faster."}
	if share := ratio(in.onLink, float64(in.load.Bytes.Value)); share >= q.limits.Foreign {
		f.fold("At least "+units.Percent(share)+" of its traffic was not this job's.", shareOf("foreign", "not the job's, at least", share))
	} else if in.onLeaf > 0 {
		f.fold("At least "+units.Bytes(in.onLeaf)+" on that leaf's uplinks was not this job's.", bytesOf("leaf_foreign", "not the job's on the leaf's uplinks, at least", in.onLeaf))
	}
	if in.suspect == nil {
		f.Message += " The evidence points to no one job."
	} else {
		f.fold(in.accusation(q.limits.Foreign), byteRateOf("suspect", "the suspect's traffic", in.bytes/in.held.time))
		if id := in.suspect.Job.ID; id != "" {
			f.Subjects = slices.Insert(f.Subjects, 2, "job:"+id)
		}
	}
	q.report(in.held.span, f)
}

// accusation names the suspect, and says how strong the evidence is.
func (in intrusion) accusation(foreign float64) string {
	who, leaf := "another job", in.From
	if id := in.suspect.Job.ID; id != "" {
		who = "job " + id
	}
	if in.suspect.HostsOn(leaf.Node) == 0 {
		leaf = in.To
	}
	sent := fmt.Sprintf("its hosts on %s moved %s at those times", leaf.Name, units.ByteRate(in.bytes/in.held.time))
	switch {
	case in.elsewhen < 0.5:
		return fmt.Sprintf("The likely cause is %s: %s, and far less otherwise.", who, sent)
	case in.onLink >= foreign*float64(in.load.Bytes.Value):
		return fmt.Sprintf("The likely cause is %s: %s.", who, sent)
	}
	return fmt.Sprintf("A possible cause is %s: %s, but their route is not known.", who, sent)
}
