//go:build lab

package scripts_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

// hungMount mounts a FUSE file system on /tmp/hung whose server takes requests
// and answers none but the first. Not even SIGKILL ends a process that waits for
// it. The server ends when its input does, which frees them.
const hungMount = `
import ctypes, os, struct, sys, threading
fd = os.open("/dev/fuse", os.O_RDWR)
os.mkdir("/tmp/hung")
assert ctypes.CDLL(None).mount(b"hung", b"/tmp/hung", b"fuse", 0, b"fd=%d,rootmode=40000,user_id=0,group_id=0" % fd) == 0
unique, = struct.unpack_from("Q", os.read(fd, 1 << 20), 8)
os.write(fd, struct.pack("IiQIIIIHHI", 40, 0, unique, 7, 22, 0, 0, 0, 0, 4096))
def swallow():
    while os.read(fd, 1 << 20): pass
threading.Thread(target=swallow, daemon=True).start()
open("/tmp/mounted", "w").close()
sys.stdin.read()
`

func TestLabFaultsDrainNoNode(t *testing.T) {
	s := newSite(t)
	text, err := os.ReadFile("slurm/prolog")
	must(t, err)
	hook := s.write("hook", strings.NewReplacer("limit=7", "limit=2", " /usr/bin/ibprof", "").Replace(string(text)))
	l := slurmlab.New(t, slurmlab.Options{Prolog: hook, Epilog: hook})
	ctx, node := t.Context(), l.Nodes[0]
	runJob := func(cause string) {
		t.Helper()
		id, err := l.Sbatch(ctx, slurmlab.Alice, "echo done", "-w", node.Name)
		must(t, err)
		state, err := l.Wait(ctx, id)
		must(t, err)
		if state != "COMPLETED" || l.Output(id) != "done\n" {
			t.Errorf("%s: the job is %s and wrote %q", cause, state, l.Output(id))
		}
		must(t, l.WaitIdle(ctx))
		lab.Eventually(t, cause+" in syslog", func() bool { return strings.Contains(strings.Join(l.Syslog(), "\n"), "ibprof: job "+id+": "+cause) })
	}
	runJob("not profiled")
	must(t, l.Install("ibprof", s.program("ibprof", "echo panic >&2; exit 2")))
	runJob("/usr/local/bin/ibprof ended with status 2")

	server := node.Command(ctx, slurmlab.Root, "python3", "-c", hungMount)
	server.Stderr = os.Stderr
	input, err := server.StdinPipe()
	must(t, err)
	must(t, server.Start())
	lab.Eventually(t, "the mount", func() bool { _, err := os.Stat(node.Tmp + "/mounted"); return err == nil })
	must(t, l.Install("ibprof", s.program("ibprof", "exec stat /tmp/hung/file")))
	runJob("gave up on ibprof")
	left := node.Processes()
	i := slices.IndexFunc(left, func(p slurmlab.Process) bool { return p.Args[0] == "stat" })
	if i < 0 || syscall.Kill(left[i].PID, 0) != nil {
		t.Errorf("the stand-in could be killed, so the test shows too little: %v", left)
	}
	input.Close()
	must(t, server.Wait())
	lab.Eventually(t, "an empty node", func() bool { return len(node.Processes()) == 0 })
}
