package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/units"
)

// cable is both directions of a link, or the worst of several such.
type cable struct {
	// LinkSummary is the direction with the higher peak, and at is the end at
	// the switch if the other is a host's.
	*fabric.LinkSummary
	at, far fabric.End
	peak    float64
	known   bool
	// fault is in words, and finding names one of its ends.
	fault   string
	finding *finding
	// more is the number of other cables that it stands for.
	more int
}

func (c *cable) troubled() bool { return c.finding != nil || c.fault != "" }

// urgency orders cables by how much they must be seen. An unknown load outranks
// all but a full link, or a group would look better known than it is.
func (c *cable) urgency() float64 {
	switch {
	case c.finding != nil:
		return 3 + 1/float64(c.finding.Number)
	case c.fault != "":
		return 2
	case !c.known:
		return fullLoad - 0.001
	}
	return c.peak
}

// fullLoad is where the last colour begins.
const fullLoad = 0.9

func (c *cable) class() string {
	if !c.known {
		return "load-unknown"
	}
	level := 0
	for _, from := range []float64{0.1, 0.35, 0.65, fullLoad} {
		if c.peak >= from {
			level++
		}
	}
	return fmt.Sprintf("load-%d", level)
}

func (c *cable) title() string {
	text := linkTitle(c.LinkSummary) + ": load unknown"
	if mean, _ := c.Utilisation(); c.known {
		text = fmt.Sprintf("%s: peak %s, mean %s", linkTitle(c.LinkSummary), units.Percent(c.peak), units.Percent(mean))
	}
	if c.Bytes.Marks != 0 {
		text += " (" + c.Bytes.Marks.String() + ")"
	}
	if c.fault != "" {
		text += "; " + c.fault
	}
	if c.more > 0 {
		text += fmt.Sprintf("; the worst of %d", c.more+1)
	}
	return text
}

// worst is the most urgent of some cables, standing for all.
func worst(cables []cable) cable {
	c := slices.MaxFunc(cables, func(a, b cable) int { return cmp.Compare(a.urgency(), b.urgency()) })
	c.more = len(cables) - 1
	return c
}

// cables lists each cable of the part once.
func (b *builder) cables() (all []cable) {
	f, faults := b.Fabric, map[fabric.PortID]string{}
	for _, fault := range b.faults() {
		faults[fault.At.PortID] = cmp.Or(faults[fault.At.PortID], fault.what)
	}
	for i := range f.Links {
		l := &f.Links[i]
		back, twoWay := f.Reverse(i)
		if twoWay && back < i {
			continue
		}
		c := cable{LinkSummary: l, at: l.From, far: l.To, finding: b.findingOn(l), fault: cmp.Or(faults[l.From.PortID], faults[l.To.PortID])}
		if c.at.Kind != fabric.Switch {
			c.at, c.far = c.far, c.at
		}
		if c.peak, c.known = l.Peak.Utilisation(); twoWay {
			if peak, known := f.Links[back].Peak.Utilisation(); known && (!c.known || peak > c.peak) {
				c.LinkSummary, c.peak, c.known = &f.Links[back], peak, true
			}
		}
		all = append(all, c)
	}
	slices.SortStableFunc(all, func(a, b cable) int {
		return cmp.Or(record.CompareNames(a.at.Name, b.at.Name), cmp.Compare(a.at.Port, b.at.Port))
	})
	return all
}
