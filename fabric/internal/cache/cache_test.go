package cache

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/fabric/internal/model"
)

// discoveries asks twice, and counts how often that took a discovery.
func discoveries(ctx context.Context, c Cache) (count int, err error) {
	for range 2 {
		_, err = c.Get(ctx, "k", func(*model.Topology) bool { return true }, func() (*model.Topology, error) {
			count++
			return &model.Topology{Nodes: []model.Node{{GUID: 1, Kind: model.Switch}}}, nil
		})
	}
	return count, err
}

func put(t *testing.T, path, text string, age time.Duration) {
	t.Helper()
	when := time.Now().Add(-age)
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, when, when)); err != nil {
		t.Fatal(err)
	}
}

func TestLeftoversCostOneDiscovery(t *testing.T) {
	for _, c := range []struct{ file, text string }{
		{"k.json", `{"format_version":1,"topol`},
		{"k.json", `{"format_version":2,"topology":{"nodes":[]}}`},
		{"k.json", `{"format_version":1,"topology":{"nodes":[{"guid":"0x1","kind":"switch","ports":[{"port":1,"peer":{"guid":"0x2","port":1}}]}]}}`},
		{"k.lock.0", ""},
	} {
		dir := t.TempDir()
		put(t, filepath.Join(dir, c.file), c.text, time.Hour)
		count, err := discoveries(t.Context(), Cache{dir, slog.Default()})
		if files, _ := os.ReadDir(dir); err != nil || count != 1 || len(files) != 1 {
			t.Errorf("%v: %d discoveries, %v, leaving %v", c, count, err, files)
		}
	}
}

func TestWaitingForALiveHolderEndsWithTheContext(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "k.lock.0"), "", 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if count, err := discoveries(ctx, Cache{dir, slog.Default()}); count != 0 || !errors.Is(err, context.Canceled) {
		t.Errorf("%d discoveries, %v", count, err)
	}
}

func TestAnUnusableFolderCostsOnlyAWarning(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	put(t, path, "", 0)
	var log strings.Builder
	if count, err := discoveries(t.Context(), Cache{path, slog.New(slog.NewTextHandler(&log, nil))}); count != 2 || err != nil || !strings.Contains(log.String(), path) {
		t.Errorf("%d discoveries, %v; %s", count, err, log.String())
	}
}
