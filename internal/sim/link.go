package sim

import "fmt"

// Speed is the signalling generation of a link's lanes.
type Speed uint8

// The speeds, slowest first.
const (
	SDR Speed = iota + 1
	DDR
	QDR
	FDR
	EDR
	HDR
	NDR
	XDR
)

// lanes gives one lane's data rate, and the figure that sysfs prints, in Gb/s.
var lanes = [...]struct {
	name          string
	data, nominal float64
}{
	{"?", 0, 0},
	SDR: {"SDR", 2, 2.5},
	DDR: {"DDR", 4, 5},
	QDR: {"QDR", 8, 10},
	FDR: {"FDR", 14.0625 * 64 / 66, 14},
	EDR: {"EDR", 25, 25},
	HDR: {"HDR", 50, 50},
	NDR: {"NDR", 100, 100},
	XDR: {"XDR", 200, 200},
}

func (s Speed) String() string { return lanes[s].name }

// Link is a speed and a width in lanes.
type Link struct {
	Speed Speed
	Width int
}

// BytesPerSecond is the data rate in one direction.
func (l Link) BytesPerSecond() float64 { return lanes[l.Speed].data * float64(l.Width) * 1e9 / 8 }

// String gives the text of the sysfs file "rate", such as "400 Gb/sec (4X NDR)".
func (l Link) String() string {
	return fmt.Sprintf("%g Gb/sec (%dX %s)", lanes[l.Speed].nominal*float64(l.Width), l.Width, l.Speed)
}

func (l Link) valid() bool {
	w := l.Width
	return l.Speed >= SDR && l.Speed <= XDR && (w == 1 || w == 2 || w == 4 || w == 8 || w == 12)
}

// LinkState is what a port says of its link at one moment.
type LinkState struct {
	Up bool
	Link
}
