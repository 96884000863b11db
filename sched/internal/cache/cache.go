// Package cache shares the answer to a query between the nodes of a cluster,
// through a folder that they all mount.
package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/internal/atomicfile"
)

const maxEntry = 256 << 20

// Cache is a folder of answers. It serves only the account that owns it, since
// a scheduler tells different things to each.
type Cache struct {
	Dir string // empty for no sharing
	// Pause is the least time between two queries under one key.
	Pause time.Duration
	// Timeout is the longest that a query takes; an older lock is abandoned.
	Timeout time.Duration
	Now     func() time.Time
}

// Answer is the result of a query, with the time at which it was asked.
type Answer[T any] struct {
	Asked time.Time `json:"asked"`
	Value T         `json:"value"`
}

// entry keeps a failure too, so that a struggling scheduler is left in peace.
type entry[T any] struct {
	Answer[T]
	Ended   time.Time `json:"ended"`
	Failure string    `json:"failure,omitempty"`
}

// Get returns an answer that was asked for at since or later, waiting out the
// pause if it must. A folder that cannot be used costs only the sharing; one that
// hangs makes Get fail when ctx ends.
func Get[T any](ctx context.Context, c Cache, key string, since time.Time, query func(context.Context) (T, error)) (Answer[T], error) {
	type result struct {
		answer Answer[T]
		err    error
	}
	done := make(chan result, 1)
	ask := func(ctx context.Context) (Answer[T], error) {
		asked := c.Now()
		value, err := query(ctx)
		return Answer[T]{asked, value}, err
	}
	if c.Dir == "" {
		return ask(ctx)
	}
	go func() {
		answer, err := share(ctx, c, key+".json", since, ask)
		done <- result{answer, err}
	}()
	select {
	case r := <-done:
		return r.answer, r.err
	case <-ctx.Done():
		return Answer[T]{}, fmt.Errorf("wait for %s in %s: %w", key, c.Dir, ctx.Err())
	}
}

func share[T any](ctx context.Context, c Cache, name string, since time.Time, ask func(context.Context) (Answer[T], error)) (Answer[T], error) {
	root, err := openFolder(c.Dir)
	if err != nil {
		return ask(ctx)
	}
	defer root.Close()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		last := read[T](root, name)
		wait := c.Pause - c.Now().Sub(last.Ended)
		// An entry from far in the future was written by a node with a wrong clock.
		trusted := !last.Ended.IsZero() && last.Ended.Before(c.Now().Add(time.Minute))
		switch {
		case trusted && last.Failure == "" && !last.Asked.Before(since):
			return last.Answer, nil
		case trusted && last.Failure != "" && wait > 0:
			return Answer[T]{}, errors.New(last.Failure)
		case !trusted || wait <= 0:
			err := c.lock(root, name+".lock")
			if err == nil {
				if answer, asked, err := refresh(ctx, c, root, name, last.Ended, ask); asked {
					return answer, err
				}
			} else if !errors.Is(err, fs.ErrExist) {
				return ask(ctx)
			}
			wait = 0
		}
		select {
		case <-ctx.Done():
			return Answer[T]{}, ctx.Err()
		case <-time.After(wait + pause/2 + rand.N(pause)):
		}
	}
}

// refresh asks, unless another has since the entry that ended at seen, and unlocks.
func refresh[T any](ctx context.Context, c Cache, root *os.Root, name string, seen time.Time, ask func(context.Context) (Answer[T], error)) (Answer[T], bool, error) {
	defer root.Remove(name + ".lock") //nolint:errcheck // a lock left behind expires
	if !read[T](root, name).Ended.Equal(seen) {
		return Answer[T]{}, false, nil
	}
	answer, err := ask(ctx)
	next := entry[T]{Answer: answer, Ended: c.Now()}
	if err != nil {
		next.Failure = err.Error()
	}
	if ctx.Err() == nil { // this caller's impatience is no news to the others
		// If the entry cannot be written, the next caller asks for itself.
		_ = atomicfile.Write(root, name, atomicfile.Options{Perm: 0o600}, func(w io.Writer) error { return json.NewEncoder(w).Encode(next) })
	}
	return answer, true, err
}

// openFolder refuses a folder in which another account could plant answers.
func openFolder(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(".")
	if err != nil || info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		root.Close()
		return nil, fs.ErrPermission
	}
	return root, nil
}

// lock creates a file, because flock fails or is local to the node on many
// shared file systems. Two that clear one abandoned lock at once both ask.
func (c Cache) lock(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err == nil && c.Now().Sub(info.ModTime()).Abs() > 2*c.Timeout {
		_ = root.Remove(name) // another may have been first
	}
	f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// read returns the zero entry for one that is missing or damaged.
func read[T any](root *os.Root, name string) entry[T] {
	f, err := root.Open(name)
	if err != nil {
		return entry[T]{}
	}
	defer f.Close()
	var e entry[T]
	if json.NewDecoder(io.LimitReader(f, maxEntry)).Decode(&e) != nil {
		return entry[T]{}
	}
	return e
}
