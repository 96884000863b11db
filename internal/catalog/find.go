package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ibprof/ibprof/capture/session"
)

// Place is where sessions are looked for: under the root of the hooks, and in
// the working folder.
type Place struct {
	Root, Here string
	Now        time.Time
}

func (p Place) String() string { return fmt.Sprintf("under %s or in %s", p.Root, p.Here) }

// All finds every session, oldest first.
func (p Place) All() []Entry {
	entries, _ := Walk(p.Root, p.Now)
	return distinct(append(entries, Nearby(p.Here, p.Now)...))
}

func distinct(entries []Entry) []Entry {
	for i := range entries {
		entries[i].Dir, _ = filepath.Abs(entries[i].Dir)
	}
	return slices.CompactFunc(sorted(entries), func(a, b Entry) bool { return a.Dir == b.Dir })
}

// Find gives the folder of a session that is named by its folder or by its job's
// id. Of a job that ran several times it gives the last run, unless the name has
// a restart count, as in "4711.0". With no name it gives the user's latest.
func (p Place) Find(name, user string) (string, error) {
	if name == "" {
		for _, entry := range slices.Backward(p.All()) {
			if entry.User == user {
				return entry.Dir, nil
			}
		}
		return "", fmt.Errorf("%s has no session %s; name a folder or a job id", user, p)
	}
	_, err := os.Stat(name)
	number, numberErr := strconv.ParseUint(name[:len(name)-len(strings.TrimLeft(name, "0123456789"))], 10, 64)
	if errors.Is(err, fs.ErrNotExist) && (numberErr != nil || strings.Contains(name, "/")) {
		return "", fmt.Errorf("there is no folder %s, and it is no job id; \"ibprof list\" shows your sessions", name)
	} else if err == nil || numberErr != nil {
		return name, err
	}
	// The layout leads straight to a job's folders, however many others there are.
	entries, closed := Nearby(p.Here, p.Now), ""
	for _, cluster := range subfolders(p.Root) {
		for _, dir := range subfolders(filepath.Join(cluster, strconv.FormatUint(number/1000, 10))) {
			if !strings.HasPrefix(filepath.Base(dir), strconv.FormatUint(number, 10)) {
				continue
			}
			if entry, err := Describe(dir, p.Now); err == nil {
				entries = append(entries, entry)
			} else if filepath.Base(dir) == name {
				closed = dir
			}
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !e.isJob(name) })
	if len(entries) == 0 && closed != "" {
		return closed, nil // opening it will say why not
	}
	if len(entries) == 0 {
		entries = slices.DeleteFunc(p.All(), func(e Entry) bool { return !e.isJob(name) })
	}
	if entries = distinct(entries); len(entries) == 0 {
		return "", fmt.Errorf("%s is no folder, and no job with a session %s (see --root)", name, p)
	}
	return entries[len(entries)-1].Dir, nil
}

// isJob takes a PBS id with or without its server, and an array task as "36_2".
func (e Entry) isJob(name string) bool {
	short, _, _ := strings.Cut(e.JobID, ".")
	folder := filepath.Base(e.Dir)
	return name == e.JobID || name == short || name == e.ArrayID ||
		strings.Contains(name, ".") && folder == strings.TrimSuffix(name, ".0") || strings.Contains(name, "_") && folder == name
}

// Filter chooses sessions. What is empty chooses all.
type Filter struct {
	User, Node string
	// From and To choose the sessions that ran at some time between them.
	From, To time.Time
	// Findings and Subject choose the sessions with a finding that has one of
	// those codes and that subject. A host or a switch stands for all its ports.
	Findings []string
	Subject  string
}

// Matches reports whether the filter chooses an entry.
func (f Filter) Matches(e Entry) bool {
	return (f.User == "" || e.User == f.User) && (f.Node == "" || slices.Contains(e.Nodes, f.Node)) &&
		!e.End.Before(f.From) && (f.To.IsZero() || !e.Start.After(f.To)) &&
		(len(f.Findings) == 0 && f.Subject == "" || slices.ContainsFunc(e.Findings, f.matchesFinding))
}

func (f Filter) matchesFinding(found session.Finding) bool {
	names := func(subject string) bool {
		rest, begins := strings.CutPrefix(subject, f.Subject)
		return begins && (rest == "" || rest[0] == '/' || rest[0] == ':')
	}
	return (len(f.Findings) == 0 || slices.Contains(f.Findings, found.Code)) && (f.Subject == "" || slices.ContainsFunc(found.Subjects, names))
}
