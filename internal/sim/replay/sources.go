package replay

import (
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/sim"
	"github.com/ibprof/ibprof/internal/sim/scenario"
)

// sources are what a simulated host's recorder reads.
func sources(_ scenario.Scenario, world *sim.World, host int) []record.Source {
	return []record.Source{&hostSource{world: world, host: host}}
}

// observers are what a simulated leader records.
func observers(scenario.Scenario) []observer { return nil }
