// Package child runs the site's own programs: a SeaStream plugin, or a command that prints job_stats.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Run starts argv without a shell and hands its output to read. When ctx ends
// or read fails, the program and all that it started are killed. Errors name
// the program but not its arguments.
func Run(ctx context.Context, dir string, argv []string, stderr io.Writer, read func(io.Reader) error) error {
	if len(argv) == 0 {
		return errors.New("no command is set")
	}
	// The parent-death signal goes by the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1") // or records come in blocks, minutes late
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	cmd.Stderr = stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", argv[0], err)
	}
	// A descendant that left the group may hold the pipe open for ever.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cmd.WaitDelay, func() { out.Close() }) })()

	readErr := read(out)
	if readErr != nil {
		cancel()
	}
	err = cmd.Wait()
	if readErr != nil {
		return readErr
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	return nil
}

// Tail is a writer that keeps the last kilobyte.
type Tail struct{ text []byte }

func (t *Tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if extra := len(t.text) - 1024; extra > 0 {
		t.text = t.text[:copy(t.text, t.text[extra:])]
	}
	return len(p), nil
}

func (t *Tail) String() string { return string(t.text) }
