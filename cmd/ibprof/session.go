package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/atomicfile"
	"github.com/ibprof/ibprof/internal/catalog"
	"github.com/ibprof/ibprof/internal/job"
	"github.com/ibprof/ibprof/internal/settings"
)

// finder turns a SESSION argument into a folder.
type finder struct{ root string }

func bindFinder(flags *pflag.FlagSet) *finder {
	f := &finder{}
	bindRoot(flags, &f.root)
	return f
}

func (f *finder) place() catalog.Place {
	return catalog.Place{Root: f.root, Here: workingFolder(), Now: time.Now()}
}

// open takes argument i as a folder or a job id; if it is absent, as the user's latest.
func (f *finder) open(in *invocation, i int) (*session.Session, error) {
	name := ""
	if i < len(in.args) {
		name = in.args[i]
	}
	dir, err := f.place().Find(name, job.UserName(in.environ))
	if err != nil {
		return nil, err
	}
	if summary, err := session.ReadSummary(dir); err == nil && summary.Brief != nil {
		return nil, briefError{dir, summary.Brief}
	}
	return session.Open(dir)
}

// briefError is a session of which only the reports were kept.
type briefError struct {
	dir string
	*session.Brief
}

func (e briefError) Error() string {
	return e.dir + " has only a summary in text and JSON, because the job was shorter than min-runtime"
}

// bindOutputFile declares --output for a command that otherwise prints.
func bindOutputFile(flags *pflag.FlagSet) *string {
	path := flags.StringP("output", "o", "", "write to this `file` (default: stdout)")
	settings.Scope(flags, "output")
	return path
}

// writeOutput fills a file, which appears whole, or stdout.
func (c *console) writeOutput(path string, fill func(io.Writer) error) error {
	if path == "" || path == "-" {
		return fill(c.stdout)
	}
	// A device, a pipe or a link is written through, not replaced.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		return fill(f)
	}
	return atomicfile.WritePath(path, atomicfile.Options{Perm: atomicfile.UserPerm()}, fill)
}

// progress shows on a terminal how far a merge has come, once it takes a while.
func (c *console) progress() func(done, total int) {
	if !isTerminal(c.stderr) {
		return nil
	}
	next, shown := time.Now().Add(500*time.Millisecond), false
	return func(done, total int) {
		if done < total && time.Now().After(next) {
			next, shown = time.Now().Add(100*time.Millisecond), true
			fmt.Fprintf(c.stderr, "\rmerging: %d of %d hosts", done, total)
		} else if done == total && shown {
			fmt.Fprint(c.stderr, "\r\x1b[K")
		}
	}
}
