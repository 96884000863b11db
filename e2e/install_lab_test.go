//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/faketree"
	"github.com/ibprof/ibprof/internal/lab/product"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

func installShell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// The packages are built from a clean clone of the last commit.
func TestInstallFromACleanClone(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	// Without -trimpath, the compiler's cache serves.
	installShell(t, work, `git clone --quiet --depth 1 "file://$1" clone; VERSION=v1.2.3 ARCHES=$2 BUILDFLAGS= clone/packaging/dist.sh`, product.Source(""), runtime.GOARCH)
	dist := filepath.Join(work, "clone/dist")
	version := "ibprof v1.2.3 (commit " + installShell(t, dist, "sha256sum --check --quiet SHA256SUMS; git rev-parse --short=12 HEAD")

	t.Run("tarball", func(t *testing.T) {
		sh := product.NewShell(t)
		port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
		installShell(t, sh.Dir, `mkdir usr; tar -C usr --strip-components=1 -xzf "$1"`, only(t, dist, "*.tar.gz"))
		out := installShell(t, sh.Dir, `counter=$1; shift; export "$@"; usr/bin/ibprof version
			usr/bin/ibprof run -q -o s --sources hca -- sh -c 'printf "%020d\n" 25 1<>"$0"' "$counter"; usr/bin/ibprof report -f json s`,
			append([]string{filepath.Join(port.Dir, faketree.XmitData)}, sh.Env...)...)
		wantText(t, out, version, `"xmit_bytes": 100`)
		wantText(t, installShell(t, sh.Dir, "readlink -ev usr/share/ibprof/torque/epilogue"), "usr/share/ibprof/pbs/prologue")
		if complaints := installShell(t, sh.Dir, `gzip -dc usr/share/man/man1/ibprof.1.gz | "$1" -man -Tutf8 -ww -z`, lab.Program(t, "groff")); complaints != "" {
			t.Errorf("groff says of the man page:\n%s", complaints)
		}
	})
	t.Run("rpm", func(t *testing.T) {
		header, err := os.ReadFile(only(t, dist, "ibprof-1.2.3-1.*.rpm"))
		check(t, err)
		for _, part := range []string{"\xed\xab\xee\xdb", "Apache-2.0", "ibprof-finish.timer", "epilogue.parallel", "/usr/share/zsh/site-functions/"} {
			if !strings.Contains(string(header), part) {
				t.Errorf("the header lacks %q", part)
			}
		}
	})
	t.Run("deb", func(t *testing.T) { installInSlurm(t, only(t, dist, "*.deb"), version) })
}

// installInSlurm installs into an overlay of /usr that only the lab's machine sees.
func installInSlurm(t *testing.T, deb, version string) {
	if got := installShell(t, "/", `dpkg-deb --ctrl-tarfile "$1" | tar -t`, deb); strings.Contains(got, "inst") || strings.Contains(got, "rm\n") {
		t.Errorf("the package has maintainer scripts:\n%s", got)
	}
	if got := installShell(t, "/", `dpkg-deb --contents "$1"`, deb); strings.Contains(got, ".wants") {
		t.Errorf("the package enables a unit:\n%s", got)
	}
	c := newCluster(t, false, "Prolog=/usr/share/ibprof/slurm/prolog", "Epilog=/usr/share/ibprof/slurm/epilog")
	check(t, os.Rename(filepath.Join(c.BinDir, "send"), filepath.Join(c.Shared, "send")))
	installShell(t, c.Shared, `cp "$1" ibprof.deb`, deb)
	on := func(machines []*slurmlab.Machine, script string) (out string) {
		t.Helper()
		for _, m := range machines {
			var err error
			out, err = m.Shell(t.Context(), slurmlab.Root, "set -e; "+script)
			check(t, err)
		}
		return out
	}
	const install = "dpkg --admindir=/tmp/dpkg --log=/dev/null --force-confold --force-unsafe-io --install ibprof.deb"
	nodes := c.Nodes[:2]
	c.configure(`ship = "200ms"`)
	on([]*slurmlab.Machine{c.Controller, nodes[0], nodes[1]}, `mkdir /tmp/upper /tmp/work /tmp/dpkg
		mount -t overlay -o lowerdir=/usr,upperdir=/tmp/upper,workdir=/tmp/work usr /usr; `+install)
	wantText(t, on(nodes, "command -v ibprof; ibprof version"), "/usr/bin/ibprof "+version)
	wantText(t, on(nodes, "ibprof doctor --checks settings,scheduler"), "Prolog and Epilog run ibprof", "0 failures, 0 warnings")
	if complaints := on(nodes[:1], "systemd-analyze verify --man=no /usr/lib/systemd/system/ibprof-* 2>&1 || echo ibprof is refused"); strings.Contains(complaints, "ibprof") {
		t.Errorf("systemd says of the units:\n%s", complaints)
	}

	// The package is installed again in the middle of a job.
	wait, open := c.gate("upgrade")
	job := c.submit(slurmlab.Alice, "srun ./send 100\n"+wait+"srun ./send 11", "-N2", "-w", "node000[1-2]")
	c.awaitOutput(job, "at upgrade")
	on(nodes, install)
	if !slices.ContainsFunc(nodes[1].Processes(), func(p slurmlab.Process) bool {
		exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID))
		return strings.HasSuffix(exe, "/ibprof (deleted)")
	}) {
		t.Error("no recorder runs on from a replaced binary")
	}
	open()
	c.await(job, "COMPLETED")
	wantSent(t, c.report(slurmlab.Alice, job), 2, 111)
	c.clean()
}
