// Package cache shares a subnet's topology between processes and hosts through
// a folder, so that many jobs that start together cause one discovery.
package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/fabric/internal/model"
	"github.com/ibprof/ibprof/internal/atomicfile"
)

const (
	formatVersion = 1
	// maxSize is far above the 30 MB of a subnet of 10,000 hosts.
	maxSize = 1 << 30
	// A lock that has not been touched for abandonedAfter has lost its holder.
	heartbeat      = 2 * time.Second
	abandonedAfter = 20 * time.Second
	longestPause   = time.Second
)

type entry struct {
	FormatVersion int             `json:"format_version"`
	Topology      *model.Topology `json:"topology"`
}

// Cache is a folder of topologies. A folder that cannot be used costs a
// warning and a discovery, never the result.
type Cache struct {
	Dir string
	Log *slog.Logger
}

// Get returns the topology stored under key if usable accepts it. Otherwise
// one caller, among all that share the folder, discovers and stores it, while
// the others wait for that.
func (c Cache) Get(ctx context.Context, key string, usable func(*model.Topology) bool, discover func() (*model.Topology, error)) (*model.Topology, error) {
	if c.Dir == "" {
		return discover()
	}
	_ = os.MkdirAll(c.Dir, 0o755) // OpenRoot reports what matters
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		c.warn(err)
		return discover()
	}
	defer root.Close()
	f := &file{root: root, name: key + ".json", usable: usable}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if t := f.load(); t != nil {
			return t, nil
		}
		unlock, err := lock(root, key)
		if err == nil {
			defer unlock()
			return c.fill(f, discover)
		}
		if !errors.Is(err, fs.ErrExist) {
			c.warn(err)
			return discover()
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for another process to discover the fabric into %s: %w", c.Dir, ctx.Err())
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

func (c Cache) fill(f *file, discover func() (*model.Topology, error)) (*model.Topology, error) {
	// The last holder may have finished between our look and our lock.
	if t := f.load(); t != nil {
		return t, nil
	}
	t, err := discover()
	if err != nil {
		return nil, err
	}
	err = atomicfile.Write(f.root, f.name, atomicfile.Options{}, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(entry{formatVersion, t})
	})
	if err != nil {
		c.warn(err)
	}
	return t, nil
}

func (c Cache) warn(err error) {
	c.Log.Warn("cannot share the fabric's topology, so each job discovers it anew: make the cache folder writable", "folder", c.Dir, "error", err)
}

type file struct {
	root   *os.Root
	name   string
	usable func(*model.Topology) bool
	// seen is the last version looked at, which waiting need not parse again.
	seen fs.FileInfo
}

// load returns nil for a file that is absent, damaged, foreign or not usable.
func (f *file) load() *model.Topology {
	// Opening, unlike stat, makes NFS look past its cached attributes.
	in, err := f.root.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil
	}
	if f.seen != nil && os.SameFile(f.seen, info) && f.seen.ModTime().Equal(info.ModTime()) {
		return nil
	}
	f.seen = info
	var e entry
	if json.NewDecoder(in).Decode(&e) != nil || e.FormatVersion != formatVersion || e.Topology == nil {
		return nil
	}
	if e.Topology.Validate() != nil || !f.usable(e.Topology) {
		return nil
	}
	return e.Topology
}
