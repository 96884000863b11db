package replay

import "github.com/ibprof/ibprof/internal/sim/scenario"

func fabricObservers(scenario.Scenario) []observer { return nil }
