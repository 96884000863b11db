package findings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Thresholds say when a rule speaks. A field that is zero has its default.
// [Thresholds.Settings] gives each number's meaning, default and reason.
type Thresholds struct {
	// StoragePorts and ComputePorts give ports their roles, each entry a pattern
	// for a device or "device:port", or a subnet prefix. Others go by their subnet.
	StoragePorts []string `json:"storage_ports,omitempty"`
	ComputePorts []string `json:"compute_ports,omitempty"`

	Samples        float64 `json:"samples,omitempty"`
	Sustained      float64 `json:"sustained,omitempty"`
	TrafficFloor   float64 `json:"traffic_floor,omitempty"`
	Errors         float64 `json:"errors,omitempty"`
	ErrorsPerHour  float64 `json:"errors_per_hour,omitempty"`
	ErrorsCritical float64 `json:"errors_critical,omitempty"`
	Full           float64 `json:"full,omitempty"`
	Stall          float64 `json:"stall,omitempty"`
	TickBits       float64 `json:"tick_bits,omitempty"`
	Foreign        float64 `json:"foreign,omitempty"`
	Scatter        float64 `json:"scatter,omitempty"`
	Crossing       float64 `json:"crossing,omitempty"`
	Idle           float64 `json:"idle,omitempty"`
	Imbalance      float64 `json:"imbalance,omitempty"`
	PacketBytes    float64 `json:"packet_bytes,omitempty"`
	PacketRate     float64 `json:"packet_rate,omitempty"`
	Retries        float64 `json:"retries,omitempty"`
	Marks          float64 `json:"marks,omitempty"`
	OthersIO       float64 `json:"others_io,omitempty"`
	ReplySeconds   float64 `json:"reply_seconds,omitempty"`
	HotTarget      float64 `json:"hot_target,omitempty"`
	MetadataRate   float64 `json:"metadata_rate,omitempty"`
	CallBytes      float64 `json:"call_bytes,omitempty"`
	CallRate       float64 `json:"call_rate,omitempty"`
	Gap            float64 `json:"gap,omitempty"`
}

// Setting is one number of a [Thresholds].
type Setting struct {
	Name    string
	Value   *float64
	Default float64
	// Share says that the number is a part of one.
	Share           bool
	Meaning, Reason string
}

// Settings lists the numbers, each with a pointer to its field.
func (t *Thresholds) Settings() []Setting {
	const share, number = true, false
	return []Setting{
		{"samples", &t.Samples, 30, number, "samples that a rule about rates needs", "Fewer show start-up, not the job."},
		{"sustained", &t.Sustained, 0.05, share, "share of the time for which a state must hold", "What is briefer cannot have cost more than that."},
		{"traffic-floor", &t.TrafficFloor, 50e6, number, "bytes a second below which traffic is not judged", "Logins, monitoring and heartbeats stay well under it."},
		{"errors", &t.Errors, 10, number, "errors on a cable for a warning", "The limit that infiniband-diags has long used."},
		{"errors-per-hour", &t.ErrorsPerHour, 120, number, "their rate for a warning", "A bit error rate of 1e-12 on a QDR link; later links correct such errors."},
		{"errors-critical", &t.ErrorsCritical, 10, number, "errors a second that are critical", "NVIDIA's health monitor calls such a link degraded."},
		{"full", &t.Full, 0.9, share, "share of its data rate at which a link is full", "Flow control keeps a link a few percent under its rate."},
		{"stall", &t.Stall, 0.05, share, "share of the time that a stalled port waits", "Nearly every busy port waits a little, for arbitration."},
		{"tick-bits", &t.TickBits, 64, number, "bits of bandwidth lost in one wait tick", "Right for recent NVIDIA devices; older ones have 256 (see perfquery -c)."},
		{"foreign", &t.Foreign, 0.15, share, "share of a congested link's traffic that makes a neighbour noisy", "Less can come from reading ports at different moments."},
		{"scatter", &t.Scatter, 2, number, "leaves used over leaves needed", "A busy scheduler often costs one leaf more; twice as many is a pattern."},
		{"crossing", &t.Crossing, 0.1, share, "share of a scattered job's traffic that leaves its leaf", "Placement costs nothing while traffic stays within a leaf."},
		{"idle", &t.Idle, 0.01, share, "an idle rail's traffic over the busiest rail's", "Management packets reach every port."},
		{"imbalance", &t.Imbalance, 2, number, "a heavy host's traffic over the median host's", "The ends of a pipeline or a grid differ by up to two; a quiet host must differ by the square."},
		{"packet-bytes", &t.PacketBytes, 512, number, "mean size of small packets", "An eighth of the largest packet; the cost is then in packets, not bytes."},
		{"packet-rate", &t.PacketRate, 2e6, number, "small packets a second on one port", "About what one core can post."},
		{"retries", &t.Retries, 0.5, number, "retries a second on one port", "A lossless fabric has none, and each can cost a timeout."},
		{"marks", &t.Marks, 0.0005, share, "share of received packets with RoCE congestion marks", "A few marks are congestion control at work."},
		{"others-io", &t.OthersIO, 1.2, number, "others' traffic on the file system over the job's, during its I/O", "Below it the job is its own largest competitor."},
		{"reply-seconds", &t.ReplySeconds, 0.02, number, "mean time to an OST's reply that shows it to be slow", "An idle target serves a large request in a few milliseconds."},
		{"hot-target", &t.HotTarget, 0.6, share, "share of the job's bytes on one of three or more targets", "Even striping puts a third or less there."},
		{"metadata-rate", &t.MetadataRate, 5000, number, "metadata operations a second, of the whole job", "A tenth or more of what one metadata server can do for all its users."},
		{"call-bytes", &t.CallBytes, 32768, number, "mean size of small reads and writes", "Lustre is built for requests of a megabyte or more."},
		{"call-rate", &t.CallRate, 2000, number, "small reads and writes a second, of the whole job", "Logs and configuration files stay under it."},
		{"gap", &t.Gap, 0.1, share, "share of a host's time that may be unseen without a warning", "A few late samples change no conclusion."},
	}
}

// Set reads "name=number".
func (t *Thresholds) Set(text string) error {
	name, number, _ := strings.Cut(text, "=")
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	for _, s := range t.Settings() {
		if s.Name != name {
			continue
		}
		v, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(v > 0) || math.IsInf(v, 0) {
			return fmt.Errorf("%q needs a number above zero, as in %s=%g", text, name, s.Default)
		}
		if s.Share && v > 1 {
			return fmt.Errorf("%q needs a share of at most 1, as in %s=%g", text, name, s.Default)
		}
		*s.Value = v
		return nil
	}
	return fmt.Errorf("there is no threshold %q; \"ibprof report --list-thresholds\" lists them", name)
}

func (t Thresholds) withDefaults() Thresholds {
	for _, s := range t.Settings() {
		if !(*s.Value > 0) {
			*s.Value = s.Default
		}
	}
	return t
}
