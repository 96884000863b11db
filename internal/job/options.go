// Package job is a job's life: the hooks, "run", and the processes that they
// start. It wires the sources, the recorder, the scheduler and the report together.
package job

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/settings"
	"github.com/ibprof/ibprof/internal/table"
	"github.com/ibprof/ibprof/internal/trust"
	"github.com/ibprof/ibprof/report"
)

// Options are the settings of a recording. They travel to helper processes and
// to other nodes as JSON, so they hold the names of secrets and never secrets.
type Options struct {
	Output, Host, Spool string
	SpoolLimit          int64

	Interval, SlowInterval, Flush, Ship, PartLength time.Duration
	// Duration, if not zero, ends the recording.
	Duration time.Duration
	// Wait bounds each wait for other processes or nodes to start or to finish.
	Wait time.Duration

	Sources       []Source
	Devices       []string
	TableFormat   table.Format
	Sysfs, Procfs string
	CPUs          string
	LogFile       string
	// Private says whether other jobs' identities are removed.
	Private Switch

	// SiteSession is a site recorder's folder, from which leaders copy their part.
	SiteSession string
	// Keep is how long a site recorder keeps what it records.
	Keep time.Duration

	Thresholds report.Thresholds

	Fabric FabricOptions
	Lustre LustreOptions
	Push   PushOptions
}

// Switch is a setting that can also be left to ibprof.
type Switch string

// The positions of a switch.
const (
	Auto Switch = "auto"
	On   Switch = "on"
	Off  Switch = "off"
)

// Defaults returns the options as they are unless set.
func Defaults() Options {
	return Options{SpoolLimit: 256e6, Interval: time.Second, SlowInterval: 30 * time.Second, Flush: 5 * time.Second,
		Ship: time.Minute, PartLength: 3 * time.Hour, Wait: 30 * time.Second, Sources: AllSources(),
		TableFormat: table.Parquet, Sysfs: "/sys", Procfs: "/proc", Private: Auto, Keep: 14 * 24 * time.Hour,
		Fabric: defaultFabricOptions(), Lustre: defaultLustreOptions(), Push: defaultPushOptions()}
}

// SystemSpool is root's spool, where hooks record.
const SystemSpool = "/var/spool/ibprof"

// absolute makes the paths independent of the working folder, which helper
// processes leave so as not to keep a file system busy.
func (o *Options) absolute() error {
	own := []*string{&o.Output, &o.Spool, &o.Sysfs, &o.Procfs, &o.LogFile, &o.SiteSession}
	for _, path := range slices.Concat(own, o.Fabric.paths(), o.Lustre.paths(), o.Push.paths()) {
		if *path == "" {
			continue
		}
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	return nil
}

// OpenSpool gives this user's spool, and makes it if need be. A spool that is
// set but is another user's, as root's is for everybody else, is passed over.
func (o Options) OpenSpool() (string, error) {
	private := "/tmp/ibprof-" + strconv.Itoa(os.Geteuid())
	if os.Geteuid() != 0 {
		if o.Spool != "" {
			if err := ownSpool(o.Spool); !errors.Is(err, fs.ErrPermission) {
				return o.Spool, spoolError(o.Spool, err)
			}
		}
		return private, spoolError(private, ownSpool(private))
	}
	// Others may pass through root's spool to a socket, but not list or lock it.
	dir := cmp.Or(o.Spool, SystemSpool)
	root, err := trust.OpenDir(dir, 0o711)
	if err != nil && o.Spool == "" {
		dir = private // /var is read-only in many containers
		root, err = trust.OpenDir(dir, 0o711)
	}
	if err == nil {
		root.Close()
	}
	return dir, spoolError(dir, err)
}

func ownSpool(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return trust.Usable(dir)
}

func spoolError(dir string, err error) error {
	if err != nil {
		return fmt.Errorf("the spool %s cannot be used (choose another with --spool): %w", dir, err)
	}
	return nil
}

// plan is what the recorder is to do, once the spool and the host are known.
func (o Options) plan(manifest session.Manifest) capture.Plan {
	manifest.TableFormat, manifest.Live = o.TableFormat, len(o.pushCompanions()) > 0
	return capture.Plan{Output: o.Output, Host: o.Host, Manifest: manifest, Spool: o.Spool, SpoolLimit: o.SpoolLimit,
		Interval: o.Interval, SlowInterval: o.SlowInterval, Flush: o.Flush, Ship: o.Ship, PartLength: o.PartLength}
}

// outputPrefix begins the key of each recording that is named by its output.
const outputPrefix = "out-"

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// outputKey names the socket of one host's recording into one folder.
func outputKey(output, host string) string { return outputPrefix + digest(output) + "-" + digest(host) }

// nodeName is what this node is called in sessions: as the scheduler calls it,
// which need not be its host name.
func nodeName(environ []string) string {
	return cmp.Or(settings.Getenv(environ, "SLURMD_NODENAME"), hostname())
}

func hostname() string {
	name, _ := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return cmp.Or(short, "localhost")
}

// UserName is the name of this process's user.
func UserName(environ []string) string {
	if u, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return u.Username
	}
	// A user from a directory service is not in /etc/passwd.
	return cmp.Or(settings.Getenv(environ, "USER"), settings.Getenv(environ, "LOGNAME"), strconv.Itoa(os.Getuid()))
}

// CheckHost refuses a name under which no host can be recorded.
func CheckHost(name string) error {
	if len(name) > 80 || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '/' }) {
		return fmt.Errorf("%.90q is not a host name: it has a slash or a control character, or over 80 bytes", name)
	}
	return nil
}
