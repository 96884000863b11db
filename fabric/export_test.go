package fabric

import (
	"context"

	"github.com/ibprof/ibprof/fabric/internal/model"
	"github.com/ibprof/ibprof/fabric/internal/native"
)

// SweeperOn returns a native Sweeper whose local ports come from open. LID 1
// is taken for the subnet manager's.
func SweeperOn(o Options, open func() []native.Port) *Sweeper {
	s := NewSweeper(o)
	s.connect = func(ctx context.Context, o Options) ([]source, error) {
		ports := open()
		locals := make([]model.Local, len(ports))
		for i := range locals {
			locals[i] = model.Local{Device: "fake", Port: i, ManagerLID: 1}
		}
		return attachAll(o, locals, func(l model.Local) (source, error) { return native.Attach(ctx, ports[l.Port], l, nativeConfig(o)) })
	}
	return s
}

// The parsers, for fuzzing.
var (
	ParseNames    = parseNames
	ParseSnapshot = parseSnapshot
)
