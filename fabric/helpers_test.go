package fabric_test

import (
	"os"
	"testing"

	"github.com/ibprof/ibprof/fabric"
)

// must takes a call's results, and gives its value to the test that it is then handed.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func sweeper(t testing.TB, o fabric.Options) *fabric.Sweeper {
	if o.NodeNameMap == "" {
		o.NodeNameMap = os.DevNull
	}
	s := fabric.NewSweeper(o)
	t.Cleanup(s.Close)
	return s
}

func readingOf(t testing.TB, s *fabric.Sweep, id fabric.PortID) *fabric.Reading {
	t.Helper()
	for i := range s.Readings {
		if s.Readings[i].PortID == id {
			return &s.Readings[i]
		}
	}
	t.Fatalf("no reading of %v; %s", id, s.Shortfall())
	return nil
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
