package lustreview

import (
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/internal/exporter"
	"github.com/ibprof/ibprof/internal/lab/promlab"
	"github.com/ibprof/ibprof/lustre"
)

// stream is simulated.
const stream = `put read 1700000010 2000 filesystem_name=fs target=OST0000 host=oss1
put read 1700000000 1000 filesystem_name=fs target=OST0000 host=oss1
put write 1700000010 300 filesystem_name=fs target=OST0000 host=oss1
put write 1700000020 99 filesystem_name=fs target=OST0000 host=oss1 job_id=4711
put mkdir 1700000010 12 filesystem_name=fs target=MDT0000 host=mds1
put total_space 1700000010 800 filesystem_name=fs target=OST0000 host=oss1
put available_space 1700000010 200 filesystem_name=fs target=OST0000 host=oss1
put total_inodes 1700000010 50 filesystem_name=fs target=MDT0000 host=mds1
put CPU_Usage 1700000010 25 filesystem_name=fs host=oss1
put CPU_iowait_time 1700000010 5 filesystem_name=fs host=oss1
put Memory_Free 1700000010 64 filesystem_name=fs host=oss1
put Processor_load_15_min 1700000010 1.5 filesystem_name=fs host=oss1
put unheard_of 1700000010 1 filesystem_name=fs host=oss1
`

func open(t *testing.T, text string, now *time.Time) *exporter.Exporter {
	c, wait := Collector(t.Context(), Options{
		Sources: []lustre.Source{lustre.File{Name: "saved", Reader: strings.NewReader(text)}},
		Warmup:  time.Hour, Now: func() time.Time { return *now },
	})
	t.Cleanup(wait)
	return exporter.New(t.Context(), exporter.Options{}, c)
}

func TestNewestValuesUntilTheStreamFallsSilent(t *testing.T) {
	now := time.Now()
	e := open(t, stream, &now)
	page, err := e.Gather(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := promlab.Parse(t, `ibprof_lustre_read_bytes_per_second{filesystem="fs",server="oss1",target="OST0000"} 2000
ibprof_lustre_write_bytes_per_second{filesystem="fs",server="oss1",target="OST0000"} 300
ibprof_lustre_operations_per_second{filesystem="fs",server="mds1",target="MDT0000",operation="mkdir"} 12
ibprof_lustre_size_bytes{filesystem="fs",server="oss1",target="OST0000"} 800
ibprof_lustre_available_bytes{filesystem="fs",server="oss1",target="OST0000"} 200
ibprof_lustre_inodes{filesystem="fs",server="mds1",target="MDT0000"} 50
ibprof_lustre_server_cpu_usage_ratio{filesystem="fs",server="oss1",target=""} 0.25
ibprof_lustre_server_cpu_mode_ratio{filesystem="fs",server="oss1",target="",mode="iowait"} 0.05
ibprof_lustre_server_memory_free_bytes{filesystem="fs",server="oss1",target=""} 64
ibprof_lustre_server_load15{filesystem="fs",server="oss1",target=""} 1.5
`)
	got := promlab.Read(t, page).With("ibprof_lustre_")
	if got.Expect(t, want); len(got) != len(want) {
		t.Errorf("got %d series, want %d", len(got), len(want))
	}

	now = now.Add(3 * time.Minute)
	page, err = e.Gather(t.Context())
	if promlab.Read(t, page).ExpectNone(t, "ibprof_lustre_"); err == nil || !strings.Contains(err.Error(), "no record") {
		t.Errorf("a silent stream gave %v", err)
	}
}

func TestSourcesFailureIsNamed(t *testing.T) {
	_, err := open(t, "put x\nput y\n", new(time.Now())).Gather(t.Context())
	if err == nil || !strings.Contains(err.Error(), "saved holds no SeaStream records") {
		t.Errorf("got %v", err)
	}
}
