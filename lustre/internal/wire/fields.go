package wire

import (
	"bytes"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ibprof/ibprof/lustre/internal/record"
)

const (
	maxText  = 1024
	maxTags  = 64
	maxNames = 1 << 14
)

// fields holds the parts of one record as they lie in the input.
type fields struct {
	metric, time, value, stream, unit, filesystem, system []byte
	mount, target, targetType, identifier, host           []byte
	points, messages                                      []byte
	tags                                                  []pair
	query                                                 []byte
	bad                                                   problem
}

type pair struct{ key, value []byte }

func (f *fields) reset() *fields {
	*f = fields{tags: f.tags[:0], query: f.query[:0]}
	return f
}

// member takes a scalar that is not inside "tags". In the flat shape, that is where tags are.
func (f *fields) member(key, value []byte) {
	switch string(key) {
	case "metric":
		f.metric = value
	case "timestamp":
		f.time = value
	case "value":
		f.value = value
	default:
		f.tag(key, value)
	}
}

func (f *fields) tag(key, value []byte) {
	if len(key) > maxText || len(value) > maxText {
		f.bad = longText
	}
	if len(value) == 0 {
		return
	}
	switch string(key) {
	case "category":
		f.stream = value
	case "unit":
		f.unit = value
	case "filesystem_name":
		f.filesystem = value
	case "system", "system_name":
		f.system = value
	case "mount":
		f.mount = value
	case "target", "device":
		f.target = value
	case "target_type", "device_type":
		f.targetType = value
	case "identifier":
		f.identifier = value
	case "host", "hostname":
		f.host = value
	case "password", "mqpassword":
	default:
		if string(key) != "filesystem_type" || string(value) != "lustre" {
			f.keep(key, value)
		}
	}
}

func (f *fields) keep(key, value []byte) {
	if len(f.tags) == maxTags {
		f.bad = manyTags
		return
	}
	f.tags = append(f.tags, pair{key, value})
}

// take removes a tag and returns its value.
func (f *fields) take(key string) []byte {
	i := slices.IndexFunc(f.tags, func(p pair) bool { return string(p.key) == key })
	if i < 0 {
		return nil
	}
	value := f.tags[i].value
	f.tags = slices.Delete(f.tags, i, i+1)
	return value
}

// describe makes all of a record but its time and value.
func (d *Decoder) describe(f *fields) (record.Record, problem) {
	if f.metric == nil {
		f.metric = f.take("name") // Cray's form
	}
	if len(f.metric) == 0 {
		return record.Record{}, noMetric
	} else if len(f.metric) > maxText {
		return record.Record{}, longText
	}
	r := record.Record{
		Stream: d.name(f.stream), Metric: d.name(f.metric), Unit: d.name(f.unit),
		Filesystem: d.name(f.filesystem), Mount: d.name(f.mount), Host: d.name(f.host),
	}
	d.place(f, &r)
	r.Tags = d.name(f.encodeTags())
	if r.Stream == "" {
		r.Stream = crayStream(&r)
	}
	return r, f.bad
}

// place settles the file system and the target, which each shape names in its own way.
func (d *Decoder) place(f *fields, r *record.Record) {
	if r.Filesystem == "" {
		r.Filesystem = d.name(f.system)
	} else if f.system != nil && !bytes.Equal(f.system, f.filesystem) {
		f.keep([]byte("system"), f.system)
	}
	if f.identifier != nil {
		if _, _, kind := record.SplitTarget(d.name(f.identifier)); f.target == nil && (kind != "" || r.Stream == record.FSStats) {
			f.target = f.identifier
		} else {
			f.keep([]byte("identifier"), f.identifier)
		}
	}
	var filesystem string
	filesystem, r.Target, r.TargetType = record.SplitTarget(d.name(f.target))
	if r.Filesystem == "" {
		r.Filesystem = filesystem
	} else if filesystem != "" && filesystem != r.Filesystem {
		// One appliance may serve two file systems, whose targets must stay apart.
		r.Target = d.name(f.target)
	}
	if r.TargetType == "" {
		r.TargetType = strings.ToUpper(d.name(f.targetType))
	}
}

func crayStream(r *record.Record) string {
	switch prefix, _, _ := strings.Cut(r.Metric, "."); {
	case prefix == record.CrayJob:
		return record.CrayJob
	case r.Tag("component") == "linux":
		return record.NodeStats
	case prefix == record.CrayStorage:
		return record.CrayStorage
	}
	return ""
}

func (f *fields) encodeTags() []byte {
	slices.SortStableFunc(f.tags, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	for i, p := range f.tags {
		if i > 0 {
			f.query = append(f.query, '&')
		}
		f.query = appendEscaped(append(appendEscaped(f.query, p.key), '='), p.value)
	}
	return f.query
}

func appendEscaped(out, text []byte) []byte {
	for _, c := range text {
		if c == '+' || !isWord(c) && c != '_' {
			return append(out, url.QueryEscape(string(text))...)
		}
	}
	return append(out, text...)
}

// name returns text as valid UTF-8. A stream repeats a few thousand names for
// ever, so they are kept and no record allocates.
func (d *Decoder) name(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	if s, ok := d.names[string(text)]; ok {
		return s
	}
	s := strings.ToValidUTF8(string(text), "\uFFFD")
	if len(text) <= 256 {
		if d.names == nil || len(d.names) == maxNames {
			d.names = map[string]string{}
		}
		d.names[s] = s
	}
	return s
}

func parseNumber(text []byte) (float64, bool) {
	v, err := strconv.ParseFloat(string(text), 64)
	return v, err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
}

// flatTime is how the RabbitMQ plugin spells a time.
const flatTime = "2006-01-02T15:04:05.999999-0700"

// lastSecond is the greatest time that OpenTSDB takes for seconds; greater ones are milliseconds.
const lastSecond = 1<<32 - 1

// parseTime refuses a date without a zone, which could be hours off.
func parseTime(text []byte) (time.Time, bool) {
	if len(text) < 20 || text[4] != '-' {
		v, ok := parseNumber(text)
		if v <= lastSecond {
			v *= 1000
		} else if v < 1e11 {
			ok = false // neither this century's seconds nor its milliseconds
		}
		if !ok || v < 1000 || v > lastSecond*1000 {
			return time.Time{}, false
		}
		return time.UnixMicro(int64(math.Round(v * 1000))).UTC(), true
	}
	s := strings.Replace(string(text), " ", "T", 1)
	t, err := time.Parse(flatTime, s)
	if err != nil {
		t, err = time.Parse(time.RFC3339Nano, s)
	}
	return t.UTC().Truncate(time.Microsecond), err == nil && t.Unix() >= 1 && t.Unix() < lastSecond
}
