package job

import (
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/sched"
)

// Site is an administrator's policy for the jobs that hooks see.
type Site struct {
	// Root is the folder under which sessions go.
	Root     string
	Deadline time.Duration
	// Partitions, if any, and MinNodes limit which jobs are profiled.
	Partitions []string
	MinNodes   int
	Consent    Consent
	// MinRuntime is the run time below which only a summary is kept.
	MinRuntime time.Duration
	// Merge says that a job's first node merges its session, and not a timer elsewhere.
	Merge bool
	// ServiceAccount writes the sessions where root cannot, and AdminGroup may read them.
	ServiceAccount, AdminGroup string
}

// Consent says what a job's comment must say for the job to be profiled.
type Consent string

// The kinds of consent.
const (
	OptOut Consent = "opt-out" // unless it says "noibprof" or "ibprof=off"
	OptIn  Consent = "opt-in"  // only if it says "ibprof" or "ibprof=on"
	Always Consent = "always"
)

// DefaultRoot is where hooks put sessions unless told.
const DefaultRoot = "/var/lib/ibprof"

// DefaultSite returns the policy as it is unless set.
func DefaultSite() Site {
	return Site{Root: DefaultRoot, Deadline: 5 * time.Second, MinNodes: 1, Consent: OptOut, Merge: true}
}

func (s Site) selects(j sched.Job) bool {
	words := strings.FieldsFunc(strings.ToLower(j.Comment), func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' })
	says := func(forms ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(forms, word) })
	}
	switch {
	case len(s.Partitions) > 0 && !slices.Contains(s.Partitions, j.Queue), max(len(j.Nodes), 1) < s.MinNodes:
		return false
	case s.Consent == OptIn:
		return says("ibprof", "ibprof=on", "ibprof=yes", "ibprof=1")
	}
	return s.Consent == Always || !says("noibprof", "no-ibprof", "ibprof=off", "ibprof=no", "ibprof=0")
}

// Accounts finds who may read a job's session, and who writes it.
func (s Site) Accounts(j sched.Job) (access session.Access, shipper *capture.Account, err error) {
	access = session.Access{Owner: -1, Admins: -1}
	if j.UID != nil {
		access.Owner = *j.UID
	} else if owner, err := lookUpUser(j.User); err == nil {
		access.Owner = int(owner.UID)
	}
	if s.AdminGroup != "" {
		if access.Admins, err = lookUpGroup(s.AdminGroup); err != nil {
			return access, nil, err
		}
	}
	if s.ServiceAccount != "" {
		shipper, err = lookUpUser(s.ServiceAccount)
	}
	return access, shipper, err
}

func lookUpUser(name string) (*capture.Account, error) {
	var uid, gid string
	if u, err := user.Lookup(name); err == nil {
		uid, gid = u.Uid, u.Gid
	} else if fields := getent("passwd", name); len(fields) > 3 {
		uid, gid = fields[2], fields[3]
	}
	u, errUID := strconv.ParseUint(uid, 10, 32)
	g, errGID := strconv.ParseUint(gid, 10, 32)
	if errUID != nil || errGID != nil {
		return nil, fmt.Errorf("there is no user %q", name)
	}
	return &capture.Account{UID: uint32(u), GID: uint32(g)}, nil
}

func lookUpGroup(name string) (int, error) {
	gid := name
	if g, err := user.LookupGroup(name); err == nil {
		gid = g.Gid
	} else if fields := getent("group", name); len(fields) > 2 {
		gid = fields[2]
	}
	id, err := strconv.ParseUint(gid, 10, 31)
	if err != nil {
		return -1, fmt.Errorf("there is no group %q", name)
	}
	return int(id), nil
}

// getent asks the system's name service. Without cgo, Go reads only the files
// in /etc, and a cluster's users are mostly in a directory.
func getent(database, name string) []string {
	if name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	line, _ := exec.CommandContext(ctx, "/usr/bin/getent", database, "--", name).Output()
	return strings.Split(strings.TrimSpace(string(line)), ":")
}
