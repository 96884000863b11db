package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Examine runs the named checks at once, and returns within the subject's
// timeout. Each runs in a process of its own, because one that is stuck in the
// kernel cannot even exit. The command must lead to [Probe].
func Examine(s Subject, names []string, command func(check string) *exec.Cmd) []Result {
	all := checks()
	found := make([][]Result, len(all))
	var group sync.WaitGroup
	for i, c := range all {
		if slices.Contains(names, c.name) {
			group.Go(func() {
				found[i] = c.inChild(s, command(c.name))
				for j := range found[i] {
					found[i][j].Check = c.name
				}
			})
		}
	}
	group.Wait()
	return slices.Concat(found...)
}

func (c check) inChild(s Subject, cmd *exec.Cmd) []Result {
	input, _ := json.Marshal(s) // plain structs, which cannot fail
	var output, complaint bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return one(result(Failure, "The check could not start: %v.", err))
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		var results []Result
		if err != nil || json.Unmarshal(output.Bytes(), &results) != nil {
			return one(result(Failure, "The check broke off (%v): %.300s", err, bytes.TrimSpace(complaint.Bytes())))
		}
		return results
	case <-time.After(s.Timeout):
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return one(result(Failure, "The check did not end within %v.", s.Timeout).fix("%s", c.stuck))
	}
}

// Probe runs one check on the subject in its input, and writes what it found.
func Probe(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	all := checks()
	i := slices.IndexFunc(all, func(c check) bool { return c.name == name })
	if i < 0 {
		return fmt.Errorf("there is no check %q", name)
	}
	var s Subject
	if err := json.NewDecoder(in).Decode(&s); err != nil {
		return fmt.Errorf("read what to check: %w", err)
	}
	// A check that can tell why it has had no answer gets the time to say so.
	ctx, cancel := context.WithTimeout(ctx, s.Timeout*3/4)
	defer cancel()
	return json.NewEncoder(out).Encode(all[i].run(ctx, s))
}

func isRoot() bool { return os.Geteuid() == 0 }
