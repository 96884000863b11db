package merge

import (
	"context"

	"github.com/ibprof/ibprof/capture/session"
)

// Lustre is the job's I/O beside the servers' load.
type Lustre struct{}

func (*Result) addLustre(context.Context, *session.Session, *session.Session) {}
