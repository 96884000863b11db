package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/fabric"
	"github.com/ibprof/ibprof/internal/fabricstore"
	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/internal/record"
)

// FabricOptions say how the fabric is read. Most are those of [fabric.Options].
type FabricOptions struct {
	Interval time.Duration
	Reader   fabric.Reader
	Files    []string
	Ports    []string
	// MKeyFile holds the subnet's M_Key, which is read only where it is used.
	MKeyFile                        string
	Sudo                            bool
	DiagsDir, NodeNameMap, CacheDir string
	MaxAge, Timeout                 time.Duration
	// Budget limits the datagrams of a job's sweep; zero is no limit.
	Budget, InFlight int
	// Details adds the breakdowns of discards and receive errors.
	Details bool
}

func defaultFabricOptions() FabricOptions {
	return FabricOptions{Interval: time.Minute, Reader: fabric.Auto, MaxAge: 30 * time.Minute, Timeout: 30 * time.Second, Budget: 4000, InFlight: 32}
}

// paths lists the settings that are paths.
func (o *FabricOptions) paths() []*string {
	paths := []*string{&o.MKeyFile, &o.DiagsDir, &o.NodeNameMap, &o.CacheDir}
	for i := range o.Files {
		paths = append(paths, &o.Files[i])
	}
	return paths
}

// Sweeper prepares to read the fabric.
func (o FabricOptions) Sweeper(sysfs string, log *slog.Logger) (*fabric.Sweeper, error) {
	key, err := readMKey(o.MKeyFile)
	if err != nil {
		return nil, err
	}
	if o.Budget == 0 {
		o.Budget = -1
	}
	return fabric.NewSweeper(fabric.Options{Reader: o.Reader, Files: o.Files, Ports: o.Ports, MKey: key, Sudo: o.Sudo,
		DiagsDir: o.DiagsDir, NodeNameMap: o.NodeNameMap, CacheDir: o.CacheDir, MaxAge: o.MaxAge, Budget: o.Budget,
		Timeout: o.Timeout, InFlight: o.InFlight, Details: o.Details, Sysfs: sysfs, Log: log}), nil
}

// readMKey never quotes the file: a mistyped key is still nearly the key.
func readMKey(path string) (uint64, error) {
	const longest = 4096
	if path == "" {
		return 0, nil
	}
	text, err := plaintext.ReadFile(path, longest)
	if err != nil {
		return 0, fmt.Errorf("read the M_Key: %w", err)
	}
	digits, base := strings.ToLower(strings.TrimSpace(string(text))), 10
	if rest, isHex := strings.CutPrefix(digits, "0x"); isHex {
		digits, base = rest, 16
	}
	key, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must hold only the M_Key, as 0x and up to 16 hexadecimal digits", path)
	}
	return key, nil
}

func (o Options) fabricCompanions() []companion {
	switch {
	case !o.has(SourceFabric):
		return nil
	case o.SiteSession != "":
		return []companion{&fabricCopy{}}
	}
	return []companion{&fabricWatch{}}
}

// fabricTrouble keeps one note up to date: it is there while something fails.
type fabricTrouble struct{ told string }

func (t *fabricTrouble) report(l *leader, err error) {
	text := ""
	if err != nil {
		text = fmt.Sprintf("The switches' counters are not recorded: %v.", explainFabric(l, err))
	}
	if text == t.told {
		return
	}
	if t.told = text; err != nil {
		l.note(fabricstore.NoteUnread, text)
		return
	}
	l.update(func(job *session.Job) {
		job.Notes = slices.DeleteFunc(job.Notes, func(n record.Note) bool { return n.Code == fabricstore.NoteUnread })
	})
}

func explainFabric(l *leader, err error) error {
	switch {
	case errors.Is(err, fabric.ErrPrivilege) && l.Hook != nil && l.Hook.Shipper != nil:
		return errors.New("the service account may not query the fabric: use a site recorder, " +
			"give the account access to /dev/infiniband/umad*, or allow it infiniband-diags under sudo and set fabric_sudo")
	case errors.Is(err, context.Canceled):
		return errors.New("the job ended before the fabric had been read")
	}
	return err
}

// fabricGrace is a context that ends a while after another, for a last reading.
func fabricGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, cancel
}
