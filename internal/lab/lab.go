// Package lab holds what the tests against real components share. Those tests
// carry the build tag "lab"; in them a missing program or sample is a failure.
// Each component that the tests start has a sub-package of its own.
package lab

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Sample returns the path of a file or folder of real captured output, which
// lives outside the project in the folder that IBPROF_SAMPLES names.
func Sample(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("IBPROF_SAMPLES")
	if root == "" {
		t.Fatal("set IBPROF_SAMPLES to the folder of captured samples")
	}
	path := filepath.Join(root, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("missing sample: %v", err)
	}
	return path
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; .ci/run installs it", name)
	return ""
}

// Eventually polls until done reports true. The limit is far above what any
// step needs, so that a loaded machine makes a test slow and not flaky.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// FreePort returns a loopback TCP port that was unused a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}
