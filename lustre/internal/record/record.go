// Package record defines the one shape that every SeaStream record is read
// into, and what the known metrics mean.
package record

import (
	"net/url"
	"strings"
	"time"
)

// The streams that have a meaning here. Records of any other are kept as they are.
const (
	FSStats     = "fs_stats"
	NodeStats   = "node_stats"
	CrayStorage = "cray_storage"
	CrayJob     = "cray_job"
	GapStream   = "ibprof_gap"
)

// Record is one value of one metric at one time. It is flat and comparable, so
// that it can be a table's row. A text that the source did not give is empty.
type Record struct {
	Time       time.Time // the appliance's clock, in UTC
	Stream     string    // "fs_stats", "node_stats" or any other
	Metric     string    // as the source spelled it: "read", "mkdir", "CPU_Usage"
	Value      float64   // always finite; traffic is a rate already
	Unit       string    // "Bytes/sec", "Ops/sec"
	Filesystem string    // the appliance's name for it: "snx11039"
	Mount      string    // the site's label for it: "scratch1"
	Target     string    // "OST0000"
	TargetType string    // "OST" or "MDT"
	Host       string    // the server
	Tags       string    // all other tags as a URL query sorted by key: "job_id=4711&uid=7"
}

// Gap returns the marker of a time in which no records could be received.
func Gap(from, to time.Time) Record {
	return Record{Time: from.UTC(), Stream: GapStream, Metric: "gap", Value: max(0, to.Sub(from).Seconds()), Unit: "seconds"}
}

// IsGap reports whether r marks Value seconds from Time on in which nothing was received.
func (r Record) IsGap() bool { return r.Stream == GapStream }

// EachTag visits the entries of Tags until visit returns false.
func (r Record) EachTag(visit func(key, value string) bool) {
	for rest := r.Tags; rest != ""; {
		var pair string
		pair, rest, _ = strings.Cut(rest, "&")
		key, value, _ := strings.Cut(pair, "=")
		if !visit(unescape(key), unescape(value)) {
			return
		}
	}
}

// Tag returns one entry of Tags, or "".
func (r Record) Tag(name string) string {
	for key, value := range r.EachTag {
		if key == name {
			return value
		}
	}
	return ""
}

func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

// SplitTarget takes a name such as "scratch-OST000a" or "OST000a" apart. The
// type is empty if the name is not a target's.
func SplitTarget(name string) (filesystem, target, targetType string) {
	target = name
	if i := strings.LastIndexByte(name, '-'); i >= 0 {
		filesystem, target = name[:i], name[i+1:]
	}
	if len(target) == 7 && strings.Trim(target[3:], "0123456789abcdefABCDEF") == "" {
		for _, kind := range [...]string{"OST", "MDT"} {
			if strings.EqualFold(target[:3], kind) {
				if target[:3] != kind {
					target = kind + target[3:]
				}
				return filesystem, target, kind
			}
		}
	}
	return "", name, ""
}
