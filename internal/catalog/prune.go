package catalog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ibprof/ibprof/capture/session"
)

// Retention says which sessions go. What is zero sets no limit.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
	DryRun   bool
}

// Prune removes the sessions under a root that ended longer ago than the age,
// and then the oldest until the rest fit the size. It calls removed for each.
//
// It never touches a running session or anything that is not a session, and it
// follows no link. A session that was abandoned goes like any other.
func Prune(root string, r Retention, now time.Time, removed func(e Entry, bytes int64)) error {
	entries, err := Walk(root, now)
	if err != nil {
		return err
	}
	top, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer top.Close()
	names, sizes := make([]string, len(entries)), make([]int64, len(entries))
	var total int64
	for i, e := range entries {
		if names[i], _ = filepath.Rel(root, e.Dir); r.MaxBytes > 0 {
			sizes[i] = size(top, names[i])
			total += sizes[i]
		}
	}
	for _, byAge := range []bool{true, false} {
		for i, e := range entries {
			old, over := r.MaxAge > 0 && now.Sub(e.End) > r.MaxAge, r.MaxBytes > 0 && total > r.MaxBytes
			if e.State == session.Running || old != byAge || !old && !over || running(e.Dir, now) {
				continue
			}
			bytes := size(top, names[i])
			if removeErr := remove(top, names[i], r.DryRun); removeErr != nil {
				err = errors.Join(err, removeErr)
				continue
			}
			total -= sizes[i]
			removed(e, bytes)
		}
	}
	return err
}

// running asks the hosts themselves, since a summary can be older than the last to join.
func running(dir string, now time.Time) bool {
	s, err := session.Open(dir)
	if err != nil {
		return false
	}
	defer s.Close()
	return inspect(s, now).State == session.Running
}

// owned lists what belongs to the session in a folder. The folder may hold
// other things, if it was named with --output.
func owned(top *os.Root, dir string) (names []string) {
	children, _ := fs.ReadDir(top.FS(), dir)
	for _, child := range children {
		if session.Owns(child.Name()) {
			names = append(names, filepath.Join(dir, child.Name()))
		}
	}
	return names
}

func size(top *os.Root, dir string) (bytes int64) {
	for _, name := range owned(top, dir) {
		if info, err := top.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			continue
		}
		_ = fs.WalkDir(top.FS(), name, func(_ string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				if info, err := d.Info(); err == nil {
					bytes += info.Size()
				}
			}
			return nil
		})
	}
	return bytes
}

// remove takes the manifest last, so that what a failure leaves is still a session.
func remove(top *os.Root, dir string, dryRun bool) error {
	if dryRun {
		return nil
	}
	for _, last := range []bool{false, true} {
		for _, name := range owned(top, dir) {
			if (filepath.Base(name) == session.ManifestFile) != last {
				continue
			}
			if err := top.RemoveAll(name); err != nil {
				return err
			}
		}
	}
	_ = top.Remove(dir) // stays if anything else is in it
	return nil
}
