package replay

import (
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/sim"
	"github.com/ibprof/ibprof/internal/sim/scenario"
)

func lustreObservers(scenario.Scenario) []observer { return nil }

func lustreSources(scenario.Scenario, *sim.World, int) []record.Source { return nil }
