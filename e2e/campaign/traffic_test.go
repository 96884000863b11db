//go:build lab

package campaign

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ibprof/ibprof/internal/lab/faketree"
)

// traffic sends one word each time that the sampler has read the counter. What
// must have been saved then follows from the sampler's own progress, however
// slow the machine is.
type traffic struct {
	node
	session string
	reads   *os.File
	// sentAt[i] is when the counter was set to i+1.
	sentAt []time.Time
	// shipments are the times up to which the session has claimed to be.
	shipments []time.Time
}

func (n node) traffic(session string) *traffic {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(n.t, err)
	reads := os.NewFile(uintptr(fd), "inotify")
	n.t.Cleanup(func() { reads.Close() })
	_, err = unix.InotifyAddWatch(fd, filepath.Join(n.port.Dir, faketree.XmitData), unix.IN_ACCESS)
	check(n.t, err)
	return &traffic{node: n, session: session, reads: reads}
}

func (tr *traffic) words() int { return len(tr.sentAt) }

func (tr *traffic) send(words int) {
	tr.t.Helper()
	events := make([]byte, 4096)
	for range words {
		tr.sentAt = append(tr.sentAt, time.Now())
		tr.port.Set(faketree.XmitData, uint64(tr.words()))
		raw, err := tr.reads.SyscallConn()
		check(tr.t, err)
		check(tr.t, raw.Control(func(fd uintptr) { _, _ = unix.Read(int(fd), events) })) // earlier reads do not count
		check(tr.t, tr.reads.SetReadDeadline(time.Now().Add(2*time.Minute)))
		_, err = tr.reads.Read(events)
		check(tr.t, err)
	}
}

// sendUntilShipped goes on for a number of shipments.
func (tr *traffic) sendUntilShipped(shipments int) {
	tr.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); len(tr.shipments) < shipments; tr.send(1) {
		var host struct{ Shipped time.Time }
		text, _ := os.ReadFile(filepath.Join(tr.session, "hosts/n1/host.json"))
		if json.Unmarshal(text, &host) == nil && !slices.ContainsFunc(tr.shipments, host.Shipped.Equal) {
			tr.shipments = append(tr.shipments, host.Shipped)
		} else if time.Now().After(deadline) {
			tr.t.Fatal("the shipments have ceased")
		}
	}
}

// flushed is the words that were more than one flush old after the first n.
func (tr *traffic) flushed(n int) int {
	// A read may be under way, the next is sure to see the change, and only the
	// one after it shows that the sampler has dealt with that.
	const lag = 3
	if n <= lag {
		return 0
	}
	old, _ := slices.BinarySearchFunc(tr.sentAt, tr.sentAt[n-lag].Add(-flush), time.Time.Compare)
	return max(old-lag, 0)
}

// shipped is the words that were flushed before the last shipment that is known
// to have ended.
func (tr *traffic) shipped() int {
	before, _ := slices.BinarySearchFunc(tr.sentAt, tr.shipments[len(tr.shipments)-2], time.Time.Compare)
	return tr.flushed(max(before-1, 0))
}
