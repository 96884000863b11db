// Package child runs a command as if ibprof were not there: with the same
// streams, terminal, process group and signals, and a shell's exit status.
package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// Command is what to run.
type Command struct {
	Args    []string
	Environ []string
	Stdin   io.Reader
	Stdout  io.Writer
	Stderr  io.Writer
}

// A shell's statuses for a command that could not be started.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// Run runs the command and gives its exit status, with an error if it could not
// be started. It passes on signals that were sent to this process alone, and
// calls terminated after the first SIGTERM. Those signals stay caught afterwards,
// so that they cannot cut short what the caller has left to do.
func Run(c Command, witness *Witness, terminated func()) (int, error) {
	defer witness.dismiss()
	signals := make(chan os.Signal, 16)
	catch(signals)
	// A closed stderr must not replace the command's status with ours.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	cmd, err := start(c)
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return statusNotFound, fmt.Errorf("%s: command not found", c.Args[0])
	case err != nil:
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return statusCannotRun, fmt.Errorf("%s: %w", c.Args[0], err)
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	for {
		select {
		case <-ended:
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return status.ExitStatus(), nil
		case sig := <-signals:
			if group, _ := syscall.Getpgid(cmd.Process.Pid); !witness.saw(sig) || group != syscall.Getpgrp() {
				_ = cmd.Process.Signal(sig)
			}
			if sig == syscall.SIGTERM && terminated != nil {
				terminated()
				terminated = nil
			}
		}
	}
}

// catch takes over the signals that are passed on. One that is ignored, as
// under nohup, stays so, and the command inherits that.
func catch(to chan<- os.Signal) {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGXCPU, syscall.SIGABRT, syscall.SIGPWR} {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
}

func start(c Command) (*exec.Cmd, error) {
	path, err := find(c.Args[0])
	if err != nil {
		return nil, err
	}
	try := func(path string, args []string) (*exec.Cmd, error) {
		cmd := &exec.Cmd{Path: path, Args: args, Env: c.Environ, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
		return cmd, cmd.Start()
	}
	cmd, err := try(path, c.Args)
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		return try("/bin/sh", append([]string{"sh", path}, c.Args[1:]...))
	}
	return cmd, err
}

// find searches PATH as a shell does: a file that is there but cannot be run is
// found, and fails when it is started.
func find(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	dirs, isSet := os.LookupEnv("PATH")
	if !isSet {
		dirs = "/usr/local/bin:/usr/bin:/bin"
	}
	unusable := ""
	for dir := range strings.SplitSeq(dirs, ":") {
		path := filepath.Join(dir, name)
		if !strings.Contains(path, "/") {
			path = "./" + path
		}
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		} else if info, err := os.Stat(path); err == nil && !info.IsDir() && unusable == "" {
			unusable = path
		}
	}
	if unusable == "" {
		return "", exec.ErrNotFound
	}
	return unusable, nil
}

// isText tells a script without "#!" from a program for another machine.
func isText(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 80)
	n, _ := f.Read(head)
	return !strings.Contains(string(head[:n]), "\x00")
}
