package lustre_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ibprof/ibprof/lustre"
)

// simulatedStream prints rounds of reads and writes for 1,000 OSTs, five
// seconds apart and swapped in pairs, without ever holding more than one round.
type simulatedStream struct {
	round, rest []byte
	stamps      []int // where the times are in round
	flat        bool
	done, of    int
}

func newSimulatedStream(format string, rounds int) *simulatedStream {
	s := &simulatedStream{of: rounds, flat: strings.Contains(format, "identifier")}
	mark := strings.Repeat("@", len(s.stamp()))
	for i := range 2000 {
		line := fmt.Sprintf(format+"\n", []string{"read", "write"}[i%2], mark, 123456789.25+float64(i), i/8, i/2)
		s.stamps = append(s.stamps, len(s.round)+strings.Index(line, mark))
		s.round = append(s.round, line...)
	}
	return s
}

func (s *simulatedStream) stamp() string {
	at := int64(epoch + 5*(1+(s.done^1)))
	if s.flat {
		return time.Unix(at, 0).UTC().Format("2006-01-02T15:04:05-0700")
	}
	return strconv.FormatInt(at, 10)
}

func (s *simulatedStream) Read(p []byte) (int, error) {
	if len(s.rest) == 0 {
		if s.done == s.of {
			return 0, io.EOF
		}
		stamp := s.stamp()
		for _, at := range s.stamps {
			copy(s.round[at:], stamp)
		}
		s.rest, s.done = s.round, s.done+1
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

const (
	putFormat  = "put %s %s %.2f category=fs_stats host=snx1n%03d target=OST%04x target_type=OST filesystem_name=snx1 unit=Bytes/sec filesystem_type=lustre"
	dictFormat = `{'metric': u'%s', 'timestamp': %s, 'value': %.2f, 'tags': {'category': 'fs_stats', 'host': u'snx1n%03d', 'target': 'OST%04x', 'filesystem_name': u'snx1', 'target_type': u'OST', 'system': '', 'unit': u'Bytes/sec', 'filesystem_type': 'lustre'}}`
	flatFormat = `{"category": "fs_stats", "metric": "%s", "timestamp": "%s", "value": %.2f, "host": "snx1n%03d", "identifier": "OST%04x", "mount": "scratch1", "unit": "Bytes/sec", "system": "snx1"}`
)

// cpuSeconds is the process's CPU time, which other work on the machine distorts less than the clock.
func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// BenchmarkSeaStream goes from text to a finished Load of 100 steps. Run it
// with -cpu 1. The last case shows that three times the records take no more memory.
func BenchmarkSeaStream(b *testing.B) {
	for _, c := range []struct {
		name, format string
		rounds       int
	}{{"put", putFormat, 600}, {"dict", dictFormat, 600}, {"flat", flatFormat, 600}, {"flat-3x", flatFormat, 1800}} {
		b.Run(c.name, func(b *testing.B) {
			var memory runtime.MemStats
			before := cpuSeconds(b)
			for b.Loop() {
				from, length := time.Unix(epoch, 0), time.Duration(c.rounds)*5*time.Second
				in, err := lustre.NewIntegrator(lustre.Window{From: from, To: from.Add(length), Step: length / 100})
				must(b, err)
				_, err = lustre.File{Reader: newSimulatedStream(c.format, c.rounds)}.Stream(b.Context(), nil, func(r lustre.Record) error { in.Add(r); return nil })
				must(b, err)
				runtime.GC()
				runtime.ReadMemStats(&memory)
				if fs := in.Finish().Filesystems[0]; len(fs.Targets) != 1000 || fs.Write.Marks != 0 {
					b.Fatalf("%d targets, marks %v", len(fs.Targets), fs.Write.Marks)
				}
			}
			b.ReportMetric(float64(b.N*c.rounds*2000)/(cpuSeconds(b)-before), "records/cpu-s")
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "live-MB")
		})
	}
	// The peer: the standard library, decoding the flat shape and nothing more.
	b.Run("encoding-json", func(b *testing.B) {
		s, before := newSimulatedStream(flatFormat, 1), cpuSeconds(b)
		for b.Loop() {
			for line := range bytes.Lines(s.round) {
				var r struct {
					Category, Metric, Timestamp, Host, Identifier, Mount, Unit, System string
					Value                                                              float64
				}
				must(b, json.Unmarshal(line, &r))
			}
		}
		b.ReportMetric(float64(b.N*2000)/(cpuSeconds(b)-before), "records/cpu-s")
	})
}
