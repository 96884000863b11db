package capture

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm wakes the sampler. It is a timerfd where it can be, because a Go timer
// wakes only to the millisecond and takes two or three waits to get there.
type alarm struct {
	rings chan struct{}
	fd    int
	file  *os.File
}

func newAlarm() *alarm {
	a := &alarm{rings: make(chan struct{}, 1)}
	var err error
	if a.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
		return a
	}
	a.file = os.NewFile(uintptr(a.fd), "alarm")
	go func() {
		for expirations := make([]byte, 8); ; a.ring() {
			if _, err := a.file.Read(expirations); err != nil {
				return
			}
		}
	}()
	return a
}

func (a *alarm) ring() { a.rings <- struct{}{} }

// set makes the alarm ring once. It is set again only after it has rung.
func (a *alarm) set(wait time.Duration) {
	if a.file == nil || unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) != nil {
		time.AfterFunc(wait, a.ring)
	}
}

func (a *alarm) close() { a.file.Close() }
