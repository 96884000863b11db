// Package fakesched makes stand-ins for a scheduler's commands, which print the
// state of a small invented cluster.
package fakesched

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

//go:embed slurm pbs
var answers embed.FS

// script prints the file named after the command and its first argument, or else
// after the command. Without either it fails.
const script = `#!/bin/sh
echo "${0##*/} $*" >>"${0%/*}/calls"
[ "$1" = --version ] && exec echo slurm 24.05.8
[ -f "$0$1.txt" ] && exec cat "$0$1.txt"
[ -f "$0.txt" ] && exec cat "$0.txt"
echo "cannot reach the server" >&2
exit 1
`

// Commands is a folder of commands and their answers.
type Commands struct {
	Dir string
	t   testing.TB
}

// Slurm has sinfo, squeue, scontrol, sdiag and sshare.
func Slurm(t testing.TB) Commands {
	return Commands{t.TempDir(), t}.install("slurm", "sinfo", "squeue", "scontrol", "sdiag", "sshare")
}

// PBS has qstat, with the answers "qstat-f" and "qstat-q", and pbsnodes.
func PBS(t testing.TB) Commands { return Commands{t.TempDir(), t}.install("pbs", "qstat", "pbsnodes") }

// Both has the commands of Slurm and of PBS.
func Both(t testing.TB) Commands { return Slurm(t).install("pbs", "qstat", "pbsnodes") }

func (c Commands) install(scheduler string, programs ...string) Commands {
	files, err := fs.Sub(answers, scheduler)
	c.check(errors.Join(err, os.CopyFS(c.Dir, files)))
	for _, name := range programs {
		c.Script(name, script)
	}
	return c
}

func (c Commands) check(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

// Script replaces a command.
func (c Commands) Script(name, text string) {
	// A child forked meanwhile would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	c.check(os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o755))
}

// Answer replaces what a command prints.
func (c Commands) Answer(name, text string) {
	c.check(os.WriteFile(filepath.Join(c.Dir, name+".txt"), []byte(text), 0o644))
}

// Text returns what a command prints.
func (c Commands) Text(name string) string {
	text, err := os.ReadFile(filepath.Join(c.Dir, name+".txt"))
	c.check(err)
	return string(text)
}

// Break makes a command fail.
func (c Commands) Break(name string) { c.check(os.Remove(filepath.Join(c.Dir, name+".txt"))) }

// Calls counts the commands run so far that begin with prefix.
func (c Commands) Calls(prefix string) int {
	text, _ := os.ReadFile(filepath.Join(c.Dir, "calls"))
	return strings.Count("\n"+string(text), "\n"+prefix)
}
