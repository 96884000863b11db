package record

import (
	"slices"
	"strings"
)

// Kind says what a record measures.
type Kind uint8

// The kinds.
const (
	Other     Kind = iota // kept, but added to nothing
	Read                  // bytes a second from one target
	Write                 // bytes a second to one target
	Operation             // metadata operations of one name a second
	Capacity              // a target's space or inodes
	Server                // a server's CPU, memory or load
)

// AllOperations names a job's rate of all metadata operations together.
const AllOperations = "metadata_ops"

// The documented names. They are lists for the sake of queries, which must name each metric.
var (
	operations = [...]string{
		"open", "close", "mkdir", "rmdir", "link", "unlink", "create", "destroy", "connect", "reconnect", "disconnect",
		"getattr", "getxattr", "setattr", "rename", "notify", "mknod", "statfs", "quotactl", "process_config", "llog_init",
	}
	capacities = [...]string{"available_space", "total_space", "free_space", "free_inodes", "total_inodes"}
	servers    = [...]string{
		"Memory_Usage", "CPU_Usage", "CPU_idle_time", "CPU_iowait_time", "CPU_nice_time", "CPU_system_time",
		"CPU_softirq_time", "CPU_user_time", "Memory_Free", "Memory_Cached", "Memory_Buffers", "CPU_Interrupts",
		"Processor_load_1_min", "Processor_load_5_min", "Processor_load_15_min",
	}
)

// Metrics lists every documented metric of fs_stats and node_stats.
func Metrics() []string {
	return slices.Concat([]string{"read", "write"}, operations[:], capacities[:], servers[:])
}

// Meaning returns what r measures, and the metric's name in the plugins'
// spelling. A known name with a unit that it should not have is Other: adding
// kilobytes to bytes would be worse than leaving them out.
func Meaning(r *Record) (Kind, string) {
	kind, name := byName(r)
	if r.Unit != "" && !fits(kind, name, r.Unit) {
		return Other, r.Metric
	}
	return kind, name
}

func byName(r *Record) (Kind, string) {
	name := r.Metric
	if rest, ok := strings.CutPrefix(name, CrayStorage+"."); ok {
		name = strings.TrimSuffix(rest, "_rate")
		if name == rest && !slices.Contains(capacities[:], name) {
			name = r.Metric // not a rate
		}
	} else if rest, ok := strings.CutPrefix(name, CrayJob+"."); ok {
		if name, ok = strings.CutSuffix(rest, "_sec"); !ok {
			name = r.Metric
		}
	}
	// The plugins' own "read_bytes" is a rate only if its unit says so.
	isRate := name != r.Metric || r.Unit != ""
	switch {
	case r.Stream == NodeStats || slices.Contains(servers[:], name):
		return Server, r.Metric
	case name == "read" || name == "read_bytes" && isRate:
		return Read, "read"
	case name == "write" || name == "write_bytes" && isRate:
		return Write, "write"
	case slices.Contains(operations[:], name) || name == AllOperations && isRate:
		return Operation, name
	case slices.Contains(capacities[:], name):
		return Capacity, name
	}
	return Other, r.Metric
}

func fits(kind Kind, name, unit string) bool {
	is := func(spellings ...string) bool {
		return slices.ContainsFunc(spellings, func(s string) bool { return strings.EqualFold(s, unit) })
	}
	switch kind {
	case Read, Write:
		return is("Bytes/sec", "Bytes/s")
	case Operation:
		return is("Ops/sec", "Ops/s")
	case Capacity:
		return is("Bytes") && strings.HasSuffix(name, "_space") || is("inodes") && strings.HasSuffix(name, "_inodes")
	}
	return true
}

// JobOf returns the job id that r carries under the named tag, and whether r
// is about a single job at all. Without a name, the usual spellings are tried.
func JobOf(r *Record, tag string) (id string, isJob bool) {
	if r.Tags != "" {
		for key, value := range r.EachTag {
			if key == tag || tag == "" && (key == "job_id" || key == "jobid" || key == "job") {
				return value, true
			}
		}
	}
	return "", strings.Contains(r.Stream, "job") || strings.HasPrefix(r.Metric, CrayJob+".")
}

// IsLoad reports whether r comes from a stream that describes everybody's load.
// A put line need not name its stream.
func IsLoad(r *Record) bool {
	return r.Stream == FSStats || r.Stream == NodeStats || r.Stream == CrayStorage || r.Stream == ""
}
