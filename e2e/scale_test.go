package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ibprof/ibprof/internal/lab/product"
)

// scaleSession makes a merged session of ten hosts, and then takes away all that
// a merge writes. It returns the files as they were.
func scaleSession(t *testing.T, sh *product.Shell, dir string) map[string]string {
	t.Helper()
	for host := range 10 {
		ibmonWrite(t, sh, fmt.Sprintf("n%d_mlx5_0_1_x.ibmon.csv", host), fmt.Sprintf("%s0,0,0,0,0,0\n1,%d,2,3,4,5\n", ibmonHeader, host))
	}
	sh.Run("ibmon", "import", ".", "x", "--output", dir)
	whole := scaleFiles(t, dir)
	for name := range whole {
		if base := filepath.Base(name); base != "manifest.json" && base != "host.json" && !strings.HasPrefix(base, "samples") {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return whole
}

func scaleFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, folder := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = fs.ReadFile(folder, name)
			files[name] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestScaleMergeOutlivesItsTasks(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	dir := filepath.Join(sh.Dir, "s")
	want := scaleSession(t, sh, dir)
	task := func(n int) string {
		sh.Env = append(sh.Env, "SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=3", fmt.Sprint("SLURM_PROCID=", n))
		r := sh.Try("merge", dir, "--wait", "1s")
		return fmt.Sprint(r.Status, " ", r.Stderr)
	}
	if said := task(1); !strings.HasPrefix(said, "0 ibprof: 2 tasks did not finish in time") || !strings.Contains(said, "merged 10 hosts") {
		t.Errorf("the only task said %q", said)
	}
	if said := task(2); said != "0 ibprof: task 2 of 3 did 3 hosts\n" {
		t.Errorf("the late task said %q", said)
	}
	want[".tmp-merge-7.0.0/leader"], want[".tmp-merge-7.0.0/2"] = "", ""
	if diff := cmp.Diff(want, scaleFiles(t, dir)); diff != "" {
		t.Error(diff)
	}
}

// Otherwise the task that leads would do every share again.
func TestScaleAggregatesAreDerivedOnce(t *testing.T) {
	t.Parallel()
	sh := product.NewShell(t)
	dir := filepath.Join(sh.Dir, "s")
	const status, aggregate = "hosts/n3/host.json", "hosts/n3/aggregate-0001.parquet"
	today := scaleSession(t, sh, dir)[status]
	ibmonWrite(t, sh, "s/"+status, strings.Replace(today, `"derive_version":`, `"derive_version":-`, 1))
	merge := func() fs.FileInfo {
		sh.Run("merge", dir)
		info, err := os.Stat(filepath.Join(dir, aggregate))
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	if first := merge(); !os.SameFile(first, merge()) || ibmonRead(sh, "s/"+status) != today {
		t.Error("the second merge derived the aggregate again")
	}
}
