package wire

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/ibprof/ibprof/lustre/internal/record"
)

func decode(t *testing.T, r io.Reader) (records []record.Record, skipped []string) {
	t.Helper()
	d := Decoder{
		Emit: func(r record.Record) error { records = append(records, r); return nil },
		Skip: func(line int, reason string) { skipped = append(skipped, fmt.Sprintf("%d: %s", line, reason)) },
	}
	if err := d.Read(r); err != nil {
		t.Fatal(err)
	}
	return records, skipped
}

const (
	putLine = "put read 1700000000 2.5e6 category=fs_stats host=n4 target=OST000a target_type=OST filesystem_name=snx1 unit=Bytes/sec"
	tsdb    = `{"metric":"read","timestamp":1700000000,"value":2500000,"tags":{"category":"fs_stats","host":"n4","target":"OST000a","target_type":"OST","filesystem_name":"snx1","system":"","unit":"Bytes/sec","filesystem_type":"lustre"}}`
	dict    = `{'timestamp': 1700000000L, 'metric': u'read', 'value': 2500000.0, 'tags': {'category': 'fs_stats', 'host': u'n4', 'target': 'OST000a', 'filesystem_name': u'snx1', 'target_type': u'OST', 'system': None, 'unit': u'Bytes/sec', 'filesystem_type': 'lustre'}}`
	flat    = `{"category": "fs_stats", "host": "n4", "mount": "", "unit": "Bytes/sec", "timestamp": "2023-11-14T23:13:20+0100", "metric": "read", "identifier": "OST000a", "system": "snx1", "value": 2500000.0}`
	cray    = `{"metric":{"name":"cray_job.read_bytes_sec","timestamp":1700000000250,"value":7,"value_meta":{},"dimensions":{"product":"ClusterStor","system_name":"snx1","hostname":"n4","device_type":"ost","device":"snx1-OST000a","job_id":"47 1&1"}},"meta":{"region":"x"}}`
)

func TestEveryShapeGivesTheSameRecord(t *testing.T) {
	want := []record.Record{{
		Time: time.Date(2023, 11, 14, 22, 13, 20, 0, time.UTC), Stream: "fs_stats", Metric: "read", Value: 2.5e6,
		Unit: "Bytes/sec", Filesystem: "snx1", Target: "OST000a", TargetType: "OST", Host: "n4",
	}}
	for name, text := range map[string]string{
		"put": putLine, "put with blanks": " " + strings.ReplaceAll(putLine, " ", " \t") + " \r\n\n",
		"json": tsdb, "dict": dict, "flat": flat, "array": "[" + tsdb + "]",
		"pretty":       "[\n" + strings.NewReplacer("{", "{\n  ", ",", ",\n  ", "}", "\n}").Replace(tsdb) + "\n]\n",
		"milliseconds": strings.Replace(tsdb, "1700000000", "1700000000000", 1),
		"quoted value": strings.Replace(tsdb, "2500000", `"2500000"`, 1),
		"rfc 3339":     strings.Replace(flat, "23:13:20+0100", "22:13:20Z", 1),
		"escapes":      strings.Replace(tsdb, "Bytes/sec", `\u0042ytes\/sec`, 1),
		"query reply":  strings.Replace(tsdb, `"timestamp":1700000000,"value":2500000`, `"aggregateTags":[],"dps":{"1700000000":2.5e6}`, 1),
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			got, skipped := decode(t, r)
			if diff := cmp.Diff(want, got); diff != "" || skipped != nil {
				t.Errorf("%s: skipped %q\n%s", name, skipped, diff)
			}
		}
	}
}

func TestCrayEvents(t *testing.T) {
	got, skipped := decode(t, strings.NewReader(": hello\nevent: cray-job\nid: 3\ndata: {\"metrics\":{\"messages\":["+cray+","+cray+"]}}\n\n"))
	one := record.Record{
		Time: time.UnixMilli(1700000000250).UTC(), Stream: "cray_job", Metric: "cray_job.read_bytes_sec", Value: 7,
		Filesystem: "snx1", Target: "OST000a", TargetType: "OST", Host: "n4", Tags: "job_id=47+1%261&product=ClusterStor",
	}
	if diff := cmp.Diff([]record.Record{one, one}, got); diff != "" || skipped != nil {
		t.Fatalf("skipped %q\n%s", skipped, diff)
	}
	if id := got[0].Tag("job_id"); id != "47 1&1" {
		t.Errorf("job id %q", id)
	}
}

func TestUnknownThingsAreKeptButPasswordsAreNot(t *testing.T) {
	got, _ := decode(t, strings.NewReader(`{"category":"fans","metric":"rpm","timestamp":1700000000,"value":-3,"rack":"\ud83d\ude00","identifier":"fan2","mqpassword":"x"}`))
	want := record.Record{Time: time.Unix(1700000000, 0).UTC(), Stream: "fans", Metric: "rpm", Value: -3, Tags: "identifier=fan2&rack=%F0%9F%98%80"}
	if diff := cmp.Diff([]record.Record{want}, got); diff != "" {
		t.Error(diff)
	}
}

func TestABadRecordCostsOnlyItself(t *testing.T) {
	for _, c := range []struct {
		text string
		want problem
	}{
		{"hello", notRecord},
		{"put read 1700000000 12", badPut},
		{"put read 1700000000 12 host", badPut},
		{"put read 1700000000 NaN a=b", badValue},
		{"put read 1700000000 1,5 a=b", badValue},
		{"put read 0 1 a=b", badTime},
		{"put read 1700000000000000 1 a=b", badTime},
		{strings.Replace(flat, "+0100", "", 1), badTime},
		{strings.Replace(dict, "2500000.0", "None", 1), badValue},
		{`{"timestamp":1700000000,"value":1}`, noMetric},
		{`{"metric" "read"}`, badSyntax},
		{`{"metric":"\q"}`, badSyntax},
		{strings.Repeat("x", maxLine+1), longLine},
		{`{"a":"` + strings.Repeat("x", 2*maxObject+1) + `"}`, longObject},
		{strings.Repeat(`{"a":`, 1000), tooDeep},
		{putLine + " a=" + strings.Repeat("x", maxText+1), longText},
		{putLine + strings.Repeat(" a=b", maxTags+1), manyTags},
	} {
		got, skipped := decode(t, strings.NewReader(tsdb+"\n"+c.text+"\n"+dict+"\n"))
		if want := []string{"2: " + string(c.want)}; len(got) != 2 || !cmp.Equal(want, skipped) {
			t.Errorf("%.60s: %d records, skipped %q, want %q", c.text, len(got), skipped, want)
		}
	}
}

func TestALineTornAnywhereCostsOneRecord(t *testing.T) {
	for _, whole := range []string{tsdb, dict, flat, cray} {
		for _, next := range []string{dict, putLine} {
			for n := 1; n < len(whole); n++ {
				if got, skipped := decode(t, strings.NewReader(whole[:n]+"\n"+next)); len(got) != 1 || len(skipped) != 1 {
					t.Fatalf("%s: %d records, skipped %q", whole[:n], len(got), skipped)
				}
			}
		}
	}
}

func TestDecodingDoesNotAllocateForEachRecord(t *testing.T) {
	text := strings.Repeat(putLine+"\n"+dict+"\n"+tsdb+"\n", 100)
	d := Decoder{Emit: func(record.Record) error { return nil }}
	if n := testing.AllocsPerRun(5, func() { _ = d.Read(strings.NewReader(text)) }); n > 5 {
		t.Errorf("%v allocations for 300 records", n)
	}
}

func TestEncodings(t *testing.T) {
	r := record.Record{
		Time: time.UnixMilli(1700000000250), Stream: "fs_stats", Metric: "odd name", Value: 3, Filesystem: "snx1",
		Target: "MDT0000", TargetType: "MDT", Host: `n"4`, Tags: "job_id=1%3A2",
	}
	for want, got := range map[string][]byte{
		"put odd_name 1700000000250 3.0 category=fs_stats host=n_4 target=MDT0000 target_type=MDT filesystem_name=snx1 job_id=1_2 filesystem_type=lustre\n":                                                                 AppendPut(nil, &r),
		`{"metric":"odd_name","timestamp":1700000000250,"value":3.0,"tags":{"category":"fs_stats","host":"n_4","target":"MDT0000","target_type":"MDT","filesystem_name":"snx1","job_id":"1_2","filesystem_type":"lustre"}}`: AppendPoint(nil, &r),
		`{"category":"fs_stats","host":"n\u00224","mount":"","unit":"","timestamp":"2023-11-14T22:13:20.25+0000","metric":"odd name","identifier":"MDT0000","system":"snx1","job_id":"1:2","value":3.0}`:                    AppendFlat(nil, &r),
	} {
		if string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{putLine, tsdb, dict, flat, cray, `data: {"metrics":{"messages":[` + cray + `]}}`, `[{"metric":"a","dps":{"5":1}}]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := decode(t, strings.NewReader(text))
		if slow, _ := decode(t, iotest.OneByteReader(strings.NewReader(text))); !cmp.Equal(records, slow) {
			t.Fatalf("the result depends on how the input is cut: %v, %v", records, slow)
		}
		for _, r := range records {
			if math.IsNaN(r.Value) || math.IsInf(r.Value, 0) || !utf8.ValidString(r.Metric+r.Host+r.Tags+r.Target) {
				t.Fatalf("unfit for a table: %+v", r)
			}
			for _, out := range [][]byte{AppendFlat(nil, &r), AppendPoint(nil, &r)} {
				var back struct{ Value json.RawMessage }
				if err := json.Unmarshal(out, &back); err != nil || back.Value == nil {
					t.Fatalf("%s: %v", out, err)
				}
			}
			if line := string(AppendPut(nil, &r)); strings.Count(line, "\n") != 1 {
				t.Fatalf("not one line: %q", line)
			}
		}
	})
}
