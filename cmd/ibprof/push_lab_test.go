//go:build lab

package main

import (
	"slices"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/faketree"
	"github.com/ibprof/ibprof/internal/lab/promlab"
)

func TestPushViewsAndPrune(t *testing.T) {
	login, sysfs := promlab.NewLogin(t), t.TempDir()
	g := promlab.StartGateway(t, login)
	g.Put(t, "job/backup", "kept 1\n")
	port := faketree.Add(t, sysfs+"/class", "mlx5_0", 1, "200 Gb/sec (4X HDR)")
	anonymous := []string{"push", "--sysfs", sysfs, "--host", "n1", "--pushgateway", g.URL, "--pushgateway-ca-file", login.CertFile}
	push := func(more ...string) viewCase {
		return viewArgs(slices.Concat(anonymous, []string{"--pushgateway-user", login.User, "--pushgateway-password-file", login.PasswordFile}, more)...)
	}
	gone := func() bool { return len(g.Scrape(t).With(`job="ibprof"`)) == 0 }
	viewArgs(anonymous...).expect(t, 1, "401")

	stop := push("--every", "20ms").start(t)
	for _, packets := range []uint64{5, 6} {
		port.Set("counters/port_xmit_packets", packets)
		lab.Eventually(t, "the new value", func() bool {
			return g.Scrape(t)[`ibprof_hca_xmit_packets_total{device="mlx5_0",instance="n1",job="ibprof",port="1",views="hca"}`] == float64(packets)
		})
	}
	stop()
	lab.Eventually(t, "the group to go with its pusher", gone)

	push().expect(t, 0, "")
	push("--prune", "1d").expect(t, 0, "deleted 0 groups")
	if got := push("--prune", "1ns").expect(t, 0, "deleted 1 group"); got != "deleted {instance=\"n1\", views=\"hca\"}\n" {
		t.Errorf("printed %q", got)
	}
	lab.Eventually(t, "the pruned group to go", gone)
	g.Scrape(t).Expect(t, promlab.Series{`kept{instance="",job="backup"}`: 1})
}
