package findings

// Thresholds say when a rule speaks. A field that is zero has its default.
type Thresholds struct {
	Samples float64 `json:"samples,omitempty"`
}
