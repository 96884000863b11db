//go:build lab

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/slurmlab"
)

func TestRunThroughSSH(t *testing.T) {
	t.Parallel()
	c := newCluster(t, false)
	home, hostKey := c.Home(slurmlab.Alice), filepath.Join(c.Dir, "host_key")
	check(t, exec.Command(lab.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", hostKey).Run())
	c.run(slurmlab.Alice, "sh", "-c", `cd "$0" && mkdir .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519 && cp .ssh/id_ed25519.pub .ssh/authorized_keys`, home)
	config := "StrictHostKeyChecking no\nLogLevel ERROR\n"
	for _, node := range c.Nodes {
		config += fmt.Sprintf("Host %s\nHostName %s\n", node.Name, node.Addr)
	}
	writeFile(t, filepath.Join(home, ".ssh/config"), config, 0o644)
	// The third node has no server. The fourth's host name is not its name.
	for _, node := range []*slurmlab.Machine{c.Nodes[1], c.Nodes[3]} {
		launch(t, node.Command(t.Context(), slurmlab.Root, "sh", "-c",
			`grep -q ^sshd: /etc/passwd || echo sshd:x:99:99::/run/sshd:/bin/false >>/etc/passwd
			mkdir -p /run/sshd && exec "$0" -D -e -f /dev/null -h "$1" -o ListenAddress="$2" -o StrictModes=no`,
			lab.Program(t, "sshd"), hostKey, node.Addr)).expect("Server listening")
	}
	said := c.run(slurmlab.Alice, "sh", "-c", `ibprof run -o s --hosts 'node000[2-4]' -- sh -c '
		for node in node0002 node0004; do ssh $node SLURMD_NODENAME=$node /usr/local/bin/send 5; done' 2>&1`)
	wantText(t, said, "node0003 will not be recorded", "Connection refused")
	r := c.read(slurmlab.Alice, "s")
	if len(r.Hosts) != 3 || r.Hosts[0].State != "complete" || r.Hosts[1].State != "missing" || r.Hosts[2].State != "complete" {
		t.Fatalf("hosts %+v\n%s", r.Hosts, said)
	}
	r.want(t, "xmit_bytes", 4*5*(2+4), "gap")
}
