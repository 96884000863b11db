// Package session is the format of a session folder: its manifest, and each
// host's journals and tables. docs/session-format.md describes it.
package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/internal/atomicfile"
	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/internal/table"
)

// FormatVersion is the version of the format that this package writes.
const FormatVersion = 1

// maxJSONBytes bounds any of a session's JSON files.
const maxJSONBytes = 256 << 20

// ErrNotSession is returned for a folder without a manifest.
var ErrNotSession = errors.New("not an ibprof session: it has no " + ManifestFile)

// Manifest is written once, by whichever host comes first.
type Manifest struct {
	FormatVersion int    `json:"format_version"`
	ID            string `json:"id"`
	// Run tells one run from another: only hosts with the same Run may join.
	Run         string       `json:"run,omitempty"`
	Created     time.Time    `json:"created"`
	TableFormat table.Format `json:"table_format"`
	Simulated   bool         `json:"simulated,omitempty"`
	// Live asks each host for a small summary with every shipment.
	Live bool `json:"live,omitempty"`
	// Job is what was known of the job at its start; see Session.Job.
	Job Job `json:"job"`
}

// SiteRun is the Run of a site recorder's session, which has no hosts and no end.
const SiteRun = "site"

// Session is an open session folder. No path inside it can lead out of it.
type Session struct {
	Manifest
	root *os.Root
}

// Open opens an existing session.
func Open(dir string) (*Session, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return open(root)
}

func open(root *os.Root) (*Session, error) {
	s := &Session{root: root}
	if err := s.readManifest(); err != nil {
		root.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) readManifest() error {
	// A newer manifest may not fit the struct, so its version is judged first.
	err := s.ReadJSON(ManifestFile, &s.Manifest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is %w", s.Dir(), ErrNotSession)
	case s.FormatVersion > FormatVersion:
		return fmt.Errorf("%s has format version %d, and this ibprof reads up to version %d: use a newer ibprof",
			s.Dir(), s.FormatVersion, FormatVersion)
	case err != nil:
		return err
	case s.FormatVersion < 1 || s.TableFormat != table.Parquet && s.TableFormat != table.CSV:
		return fmt.Errorf("%s is %w of ibprof's", s.Dir(), ErrNotSession)
	}
	return nil
}

// Close releases the folder.
func (s *Session) Close() error { return s.root.Close() }

// Dir is the folder's path.
func (s *Session) Dir() string { return s.root.Name() }

// FS gives the folder's files for reading.
func (s *Session) FS() fs.FS { return s.root.FS() }

// TableFile is the name of a table's file in this session's format.
func (s *Session) TableFile(name string) string { return name + "." + string(s.TableFormat) }

// OpenFile opens a regular file of the session for reading.
func (s *Session) OpenFile(name string) (*os.File, error) {
	f, err := openRegular(s.root.OpenFile, name)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		pathErr.Op, pathErr.Path = "open", filepath.Join(s.Dir(), name)
	}
	return f, err
}

func openRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (*os.File, error) {
	// Without O_NONBLOCK, a pipe planted in the folder would hang the reader.
	f, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", f.Name())
	}
	return f, nil
}

// WriteFile makes a file of the session appear whole, with any folder it needs.
func (s *Session) WriteFile(name string, o atomicfile.Options, fill func(io.Writer) error) error {
	if err := s.makeDir(filepath.Dir(name)); err != nil {
		return err
	}
	return atomicfile.Write(s.root, name, o, fill)
}

// makeDir makes folders that anyone may read who may enter the session: its
// top folder alone decides that.
func (s *Session) makeDir(name string) error {
	if _, err := s.root.Stat(name); err == nil || name == "." {
		return err
	}
	if err := s.makeDir(filepath.Dir(name)); err != nil {
		return err
	}
	if err := s.root.Mkdir(name, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("in %s: %w", s.Dir(), err)
	}
	_ = s.root.Chmod(name, 0o755) // whatever the umask; some file systems have no modes
	return nil
}

// Remove deletes a file of the session, if it is there.
func (s *Session) Remove(name string) error {
	if err := s.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ReadJSON decodes one of the session's JSON files into the value at v.
func (s *Session) ReadJSON(name string, v any) error {
	f, err := s.OpenFile(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > maxJSONBytes {
		return fmt.Errorf("%s is longer than the limit of %d bytes", f.Name(), maxJSONBytes)
	}
	if err := json.NewDecoder(plaintext.Decode(f)).Decode(v); err != nil {
		return fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	return nil
}

// WriteJSON makes a JSON file of the session appear whole.
func (s *Session) WriteJSON(name string, o atomicfile.Options, v any) error {
	return s.WriteFile(name, o, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}
