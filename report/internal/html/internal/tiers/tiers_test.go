package tiers

import (
	"fmt"
	"testing"

	"github.com/ibprof/ibprof/fabric"
)

func TestArrange(t *testing.T) {
	// Two planes: leaves 1 and 3 under spine 5 under core 7, and leaves 2 and 4 under spine 6.
	end := func(n int) fabric.End {
		return fabric.End{PortID: fabric.PortID{Node: fabric.GUID(n)}, Name: fmt.Sprint("s", n), Kind: fabric.Switch}
	}
	links := []fabric.LinkSummary{{From: end(1), To: end(9)}} // not the job's
	for _, pair := range [][2]int{{4, 6}, {1, 5}, {2, 6}, {5, 3}, {5, 7}} {
		links = append(links, fabric.LinkSummary{From: end(pair[0]), To: end(pair[1]), Job: true})
	}
	var leaves []fabric.Leaf
	for n := 4; n > 0; n-- {
		leaves = append(leaves, fabric.Leaf{GUID: fabric.GUID(n), Name: end(n).Name})
	}
	for most, want := range map[int]string{4: "[s1][s3][s2][s4] / [s5][s6] / [s7] / ", 2: "[s1 s3][s2 s4] / [s5][s6] / [s7] / "} {
		got := ""
		for _, tier := range Arrange(leaves, links, most).Tiers {
			for _, box := range tier {
				got += fmt.Sprint(box.Names)
			}
			got += " / "
		}
		if got != want {
			t.Errorf("in %d boxes: got %s, want %s", most, got, want)
		}
	}
}
