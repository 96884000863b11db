package sched_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ibprof/ibprof/sched"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains[T any](t *testing.T, got T, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %q, want it to contain %q", fmt.Sprint(got), want)
	}
}

func ids(jobs []sched.Job) (list []string) {
	for _, j := range jobs {
		list = append(list, j.ID)
	}
	return list
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	syscall.ForkLock.RLock() // or a parallel test's child keeps the file busy
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// fakeScheduler makes each command a shell script that first notes its call.
func fakeScheduler(t *testing.T, s sched.Scheduler, scripts map[string]string) sched.Client {
	dir := t.TempDir()
	for name, script := range scripts {
		writeFile(t, filepath.Join(dir, name), "#!/bin/sh\necho "+name+" >>'"+dir+"/calls'\n"+script+"\n")
	}
	return sched.Client{
		Scheduler: s, BinDir: dir, ProcFS: filepath.Join(dir, "proc"), Environ: []string{"PBS_MOM_HOME=" + dir}, Timeout: time.Minute,
	}
}

func calls(c sched.Client, name string) int {
	text, _ := os.ReadFile(filepath.Join(c.BinDir, "calls"))
	return strings.Count(string(text), name+"\n")
}
