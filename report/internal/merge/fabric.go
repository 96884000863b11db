package merge

import (
	"context"

	"github.com/ibprof/ibprof/capture/session"
)

// Fabric is the job's part of the fabric.
type Fabric struct{}

func (*Result) addFabric(context.Context, *session.Session, *session.Session) {}
