// Package campaign holds the fault campaign: tests of the built binary under
// kills, full and hung file systems, damage and hostile text. They need root
// and the build tag "lab".
//
// IBPROF_SOAK=1 makes the campaign long. IBPROF_SEED changes its random choices.
package campaign
