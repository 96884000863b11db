//go:build lab

package e2e

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/product"
)

func ibmonColumns(t *testing.T, text string) map[string][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%v in %q", err, text)
	}
	columns := map[string][]string{}
	for _, row := range rows[1:] {
		for j, name := range rows[0] {
			columns[name] = append(columns[name], row[j])
		}
	}
	return columns
}

func TestIBmonPublishedAggregates(t *testing.T) {
	const id = "root-20230911-200447"
	sh := product.NewShell(t)
	paths, _ := filepath.Glob(filepath.Join(lab.Sample(t, "ibmon/example_multi_nodes"), "*.csv"))
	published := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if name := filepath.Base(path); strings.Contains(name, "aggregate") {
			published[name] = string(text)
		} else {
			ibmonWrite(t, sh, name, string(text))
		}
	}
	if len(published) != 3 {
		t.Fatalf("%d published aggregates, want 3", len(published))
	}
	sh.Run("ibmon", "aggregate", ".", id)
	for name, text := range published {
		if diff := cmp.Diff(ibmonColumns(t, text), ibmonColumns(t, ibmonRead(sh, name))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}

	sh.Run("ibmon", "import", ".", id, "-o", "old")
	totals := product.Decode[ibmonReport](t, sh.Run("report", "old", "--format", "json")).Totals
	sums := ibmonColumns(t, published[id+"_total_aggregate.ibmon.csv"])
	for metric, column := range map[string]string{"xmit_bytes": "PortXmitData", "rcv_bytes": "PortRcvData", "xmit_packets": "PortXmitPkts", "rcv_packets": "PortRcvPkts"} {
		var want uint64
		for _, cell := range sums[column+"_sum_aggregate"][1:] {
			n, _ := strconv.ParseUint(cell, 10, 64)
			want += n
		}
		if strings.HasSuffix(metric, "bytes") {
			want *= 4
		}
		if *totals[metric] != want {
			t.Errorf("%s is %d, want %d", metric, *totals[metric], want)
		}
	}
}
