package report

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/table"
	"github.com/ibprof/ibprof/report/internal/merge"
)

const portsTable = "ports"

// Tables names the tables that Export gives.
func Tables() []string {
	return []string{session.SamplesTable, session.AggregateTable, session.SessionTable, session.TotalsTable, portsTable}
}

// Export writes one of a session's tables as CSV, up to date even while the
// session runs. The tables of hosts can be limited to some hosts.
func Export(ctx context.Context, w io.Writer, s *session.Session, name string, hosts []string) error {
	if name == session.SamplesTable || name == session.AggregateTable {
		return exportHosts(ctx, w, s, name, hosts)
	}
	write, found := map[string]func(*merge.Result, io.Writer, table.Format) error{
		session.SessionTable: (*merge.Result).WriteSteps,
		session.TotalsTable:  (*merge.Result).WriteTotals,
		portsTable:           (*merge.Result).WritePorts,
	}[name]
	if !found {
		return fmt.Errorf("there is no table %q; there are %s", name, strings.Join(Tables(), ", "))
	}
	if len(hosts) > 0 {
		return fmt.Errorf("the table %s is of the whole session, and cannot be limited to hosts", name)
	}
	r, err := Merge(ctx, s, Options{})
	if err != nil {
		return err
	}
	return write(r.result, w, table.CSV)
}

func exportHosts(ctx context.Context, w io.Writer, s *session.Session, name string, only []string) error {
	hosts, err := merge.Hosts(ctx, s, only, time.Now())
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(h *session.Host) bool { return len(only) > 0 && !slices.Contains(only, h.Name) })
	for _, h := range hosts {
		if h.State == session.Missing {
			return fmt.Errorf("the session has no host %q", h.Name)
		}
	}
	return s.ExportHosts(w, name, hosts)
}
