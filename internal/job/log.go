package job

import (
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/internal/trust"
)

// log is where a process without a terminal tells its troubles. Those of a
// user's recording go back to the user instead, unless a log file is set.
func (t task) log() *slog.Logger {
	if t.Hook == nil && !t.isSite() && t.Options.LogFile == "" {
		return slog.New(slog.DiscardHandler)
	}
	log := newLog(t.Options.LogFile)
	if t.Job != nil {
		return log.With("job", t.Job.ID)
	}
	return log
}

func newLog(file string) *slog.Logger { return slog.New(slog.NewTextHandler(logWriter(file), nil)) }

// logWriter appends to the file that it names, or failing that writes to syslog.
type logWriter string

// logPatience is how long a line may hold up its writer.
const logPatience = 200 * time.Millisecond

func (path logWriter) Write(line []byte) (int, error) {
	written, text := make(chan struct{}), string(line)
	go func() {
		defer close(written)
		if path == "" || path.append(text) != nil {
			toSyslog(text)
		}
	}()
	select {
	case <-written:
	case <-time.After(logPatience):
	}
	return len(line), nil
}

func (path logWriter) append(text string) error {
	dir, err := os.OpenRoot(filepath.Dir(string(path)))
	if err == nil && os.Geteuid() == 0 {
		dir.Close()
		dir, err = trust.OpenDir(filepath.Dir(string(path)), 0)
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	name := filepath.Base(string(path))
	if info, err := dir.Lstat(name); err == nil && (!info.Mode().IsRegular() || !trust.Owned(info)) {
		return trust.ErrForeign
	}
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.WriteString(f, text)
	return err
}

func toSyslog(text string) {
	const daemonWarning = "<28>"
	if conn, err := net.Dial("unixgram", "/dev/log"); err == nil {
		defer conn.Close()
		_, _ = io.WriteString(conn, daemonWarning+"ibprof: "+text)
	}
}
