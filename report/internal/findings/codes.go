package findings

// The codes of findings. They are a promise: scripts and stored sessions have them.
const (
	LinkErrors         = "link-errors"
	LinkFlap           = "link-flap"
	LinkDegraded       = "link-degraded"
	LinkSaturated      = "link-saturated"
	Congestion         = "congestion"
	NoisyNeighbour     = "noisy-neighbour"
	ScatteredPlacement = "scattered-placement"
	IdleRail           = "idle-rail"
	Imbalance          = "imbalance"
	SmallMessages      = "small-messages"
	TCPFallback        = "tcp-fallback"
	RDMARetries        = "rdma-retries"
	LustreContention   = "lustre-contention"
	LustreHotTarget    = "lustre-hot-target"
	MetadataStorm      = "metadata-storm"
	SmallIO            = "small-io"
	DataGaps           = "data-gaps"
)

// Codes lists every code.
func Codes() []string {
	return []string{LinkErrors, LinkFlap, LinkDegraded, LinkSaturated, Congestion, NoisyNeighbour, ScatteredPlacement, IdleRail,
		Imbalance, SmallMessages, TCPFallback, RDMARetries, LustreContention, LustreHotTarget, MetadataStorm, SmallIO, DataGaps}
}
