// Package kernfile reads the small files of sysfs and procfs again and again
// at the least cost: one pread on a descriptor that stays open.
package kernfile

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/sys/unix"
)

// File is a kernel file, opened at its first read. It avoids os.File, which
// would register every sysfs file with the runtime's poller.
type File struct {
	Path string
	fd   int // plus one, so that zero means closed
}

// Read fills buf from the start of the file, and returns the part filled.
func (f *File) Read(buf []byte) ([]byte, error) { return f.readAt(buf, 0) }

func (f *File) readAt(buf []byte, offset int) ([]byte, error) {
	for {
		err := f.open()
		n := 0
		if err == nil {
			n, err = unix.Pread(f.fd-1, buf, int64(offset))
		}
		if !errors.Is(err, unix.EINTR) {
			return buf[:max(n, 0)], err
		}
	}
}

func (f *File) open() error {
	if f.fd != 0 {
		return nil
	}
	fd, err := unix.Open(f.Path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	f.fd = fd + 1
	return err
}

// ReadAll reads a file of lines that may be longer than a page, into the
// capacity of buf and at most limit bytes.
func (f *File) ReadAll(buf []byte, limit int) ([]byte, error) {
	// The kernel hands over a page at a time, and fills it with whole lines: a
	// piece that leaves room for another line is the last.
	const page, longestLine = 4096, 512
	for buf = buf[:0]; len(buf) < limit; {
		buf = append(buf, make([]byte, page)...)[:len(buf)]
		piece, err := f.readAt(buf[len(buf):len(buf)+page], len(buf))
		if buf = buf[:len(buf)+len(piece)]; err != nil || len(piece) < page-longestLine {
			return buf, err
		}
	}
	return buf, fmt.Errorf("it is longer than the limit of %d bytes", limit)
}

// Close closes the file; the next read opens it anew.
func (f *File) Close() {
	if f.fd != 0 {
		_ = unix.Close(f.fd - 1)
		f.fd = 0
	}
}

// Text reads a short file once, and gives "" if it cannot.
func Text(path string) string {
	f := File{Path: path}
	defer f.Close()
	text, _ := f.Read(make([]byte, 256))
	return strings.TrimSpace(string(text))
}

// Number reads a decimal number after any blanks, and returns what follows it.
func Number(text []byte) (value uint64, rest []byte, ok bool) {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	n := 0
	for ; n < len(text) && text[n] >= '0' && text[n] <= '9'; n++ {
		digit := uint64(text[n] - '0')
		if value > (math.MaxUint64-digit)/10 {
			return 0, text, false
		}
		value = value*10 + digit
	}
	return value, text[n:], n > 0
}

// Numbers fills values with the leading numbers of text, and counts them.
func Numbers(values []uint64, text []byte) int {
	for i := range values {
		var ok bool
		if values[i], text, ok = Number(text); !ok {
			return i
		}
	}
	return len(values)
}
