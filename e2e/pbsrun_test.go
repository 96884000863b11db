package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ibprof/ibprof/internal/lab/faketree"
	"github.com/ibprof/ibprof/internal/lab/product"
)

// A stand-in for pbs_tmrsh runs the task here, with no input or output, as PBS does.
func TestRunInsideAPBSJob(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	port := faketree.Add(t, sh.Class, "mlx5_0", 1, ndr)
	writeFile(t, filepath.Join(sh.Dir, "bin/pbs_tmrsh"), "#!/bin/sh\nexport SLURMD_NODENAME=$1; shift; exec \"$@\" </dev/null >/dev/null 2>&1\n", 0o755)
	writeFile(t, filepath.Join(sh.Dir, "nodes"), "far1\nfar1\nfar2\n", 0o644)
	sh.Env = append(sh.Env, "PATH="+filepath.Join(sh.Dir, "bin")+":"+os.Getenv("PATH"), "IBPROF_SOURCES=hca",
		"PBS_JOBID=7.server", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_NODEFILE="+filepath.Join(sh.Dir, "nodes"))
	run := heldRun(t, sh, "-o", "s")
	port.Count(faketree.XmitData, 5)
	said, _ := run.finish()
	r := readReport(t, sh, "s")
	if r.want(t, "xmit_bytes", 40); len(r.Hosts) != 2 || r.Hosts[1].State != "complete" || r.Session.JobID != "7.server" {
		t.Errorf("hosts %+v\n%s", r.Hosts, said)
	}
}
