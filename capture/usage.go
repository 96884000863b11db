package capture

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/ibprof/ibprof/capture/internal/kernfile"
	"github.com/ibprof/ibprof/internal/series"
)

// ownUsage gives this process's CPU time and peak resident memory. The peak is
// not getrusage's, which includes that of the process that started this one.
func ownUsage() (cpu series.Micros, peakRSSBytes uint64) {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	status := kernfile.File{Path: "/proc/self/status"}
	defer status.Close()
	var buf [4096]byte
	text, _ := status.Read(buf[:])
	_, text, _ = bytes.Cut(text, []byte("VmHWM:"))
	kibibytes, _, _ := kernfile.Number(text)
	return series.Micros(used.Nano() / 1000), kibibytes * 1024
}
