package e2e

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/lab/product"
)

// fabricReport is the fabric's part of the JSON report.
type fabricReport struct {
	Notes  []struct{ Code, Text string }
	Fabric *struct {
		Start, End        time.Time
		Sweeps, Datagrams int
		Placement         struct {
			Leaves []struct{ Name string }
			Hops   int
		}
		Ports []struct {
			Host   string
			ByName bool `json:"by_name"`
			Peer   fabricEnd
		} `json:"host_ports"`
		Unmatched []string     `json:"unmatched_hosts"`
		Busiest   []fabricLink `json:"busiest_links"`
		Stalled   []fabricLink `json:"most_stalled_links"`
		Errors    []struct {
			At, Peer fabricEnd
			Counter  string
			Count    uint64
		}
		Down []struct {
			At        fabricEnd
			StillDown bool `json:"still_down"`
		} `json:"links_down"`
		Degraded []struct {
			At   fabricEnd
			Rate string
		} `json:"links_degraded"`
		Foreign []struct {
			Leaf string
			Out  *uint64 `json:"least_foreign_out_bytes"`
		} `json:"foreign_traffic"`
	}
}

type fabricEnd struct{ Subject string }

type fabricLink struct {
	From, To fabricEnd
	Totals   map[string]*uint64
}

type fabricDiff struct {
	Ports []struct {
		Node, GUID string
		Port       int
		Deltas     map[string]*uint64
	}
}

func fabricRead(t *testing.T, sh *product.Shell, args ...string) fabricReport {
	t.Helper()
	return product.Decode[fabricReport](t, sh.Run(append([]string{"report", "--format", "json"}, args...)...))
}

// fabricNotes joins the report's notes on the fabric.
func (r fabricReport) fabricNotes() string {
	var texts []string
	for _, n := range r.Notes {
		if strings.HasPrefix(n.Code, "fabric") {
			texts = append(texts, n.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// fabricRows reads a CSV table into rows by column name.
func fabricRows(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func fabricSaved() []string {
	return []string{"--from-file", product.Source("fabric/testdata/ibnetdiscover.txt"), "--from-file", product.Source("fabric/testdata/ibroute.txt")}
}

func TestFabricCommandsNameTheirMistakes(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	sh.Run(append([]string{"fabric", "snapshot", "-o", "kept.json"}, fabricSaved()...)...)
	kept := contents(t, sh.Dir)["kept.json"]
	writeFile(t, filepath.Join(sh.Dir, "key"), "0xfeedfacecafe oops\n", 0o600)
	writeFile(t, filepath.Join(sh.Dir, "names"), "leaf 0x1\n", 0o644)
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{"snapshot -o kept.json --from-file absent.txt", 1, "absent.txt"},
		{"snapshot -o kept.json --node-name-map names", 1, "line 1"},
		{"snapshot -o kept.json --fabric-mkey-file key", 1, "must hold only the M_Key"},
		{"snapshot --fabric-ports mlx5_0:one", 2, "like mlx5_0 or mlx5_0:1"},
		{"snapshot --fabric-in-flight 500", 2, "from 1 to 128"},
		{"diff kept.json", 2, "an argument is missing"},
		{"diff kept.json names", 1, "names: not a whole fabric snapshot"},
		{"route nowhere lid:1 --snapshot kept.json", 1, "nowhere"},
	} {
		r := sh.Try(append([]string{"fabric"}, strings.Fields(c.args)...)...)
		if wantText(t, r.Stderr, c.says); r.Status != c.status || r.Stdout != "" || strings.Contains(r.Stderr, "feedface") {
			t.Errorf("fabric %s: %+v, want status %d", c.args, r, c.status)
		}
	}
	if kept == "" || contents(t, sh.Dir)["kept.json"] != kept {
		t.Error("a failed snapshot replaced the earlier one")
	}
}

func TestFabricTroubleCostsAJobOneNote(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	for name, c := range map[string]struct{ flags, says string }{
		"file": {"--from-file absent.txt", "absent.txt"},
		"key":  {"--fabric-mkey-file absent.key", "read the M_Key"},
		"site": {"--site-session absent", "the site recorder's folder"},
	} {
		r := sh.Try(slices.Concat([]string{"run", "-o", name}, strings.Fields(c.flags), []string{"--", "sh", "-c", "exit 3"})...)
		report := fabricRead(t, sh, name)
		if notes := report.fabricNotes(); r.Status != 3 || report.Fabric != nil || !strings.Contains(notes, c.says) || strings.Contains(notes, "\n") {
			t.Errorf("with %s: exit status %d, and the notes %q", c.flags, r.Status, notes)
		}
		if h := readReport(t, sh, name).Hosts; len(h) != 1 || h[0].State != "complete" {
			t.Errorf("with %s the hosts are %+v", c.flags, h)
		}
	}
}

func TestFabricOfADemoSurvivesDamage(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	sh.Run("demo", "--output", "demo")
	wantText(t, sh.Run("report", "demo"), "leaf01:13 > spine01:1", "Of its cables, 1 had errors.", "that left leaf01 was not the job's")
	links, steps := fabricRows(t, sh.Run("export", "demo", "links")), fabricRows(t, sh.Run("export", "demo", "link-steps"))
	// Five minutes are 30 steps of ten seconds.
	if len(links) == 0 || len(steps) != 30*len(links) {
		t.Errorf("%d links have %d steps", len(links), len(steps))
	}
	check(t, os.Truncate(only(t, sh.Dir, "demo/fabric/sweeps-*"), 1000))
	wantText(t, sh.Run("report", "demo"), "Some of the fabric's data is left out", "The job is on 6 leaf switches", "RDMA traffic")
}
