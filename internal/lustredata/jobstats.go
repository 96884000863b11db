package lustredata

import (
	"encoding/json"
	"math"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/lustre"
)

const dumpsKind = session.LustreDir + "/jobstats"

// WriteDump stores the job's part of one dump of job_stats. Storing it again adds nothing.
func WriteDump(s *session.Session, dump lustre.JobStatsDump) error {
	at := max(0, series.At(dump.Time))
	for _, t := range dump.Targets {
		at = max(at, series.At(t.Latest))
	}
	content, err := json.Marshal(dump)
	if err != nil {
		return err
	}
	return writeChunk(s, dumpsKind, "json", at, at, content)
}

// JobStats adds up the session's dumps. One that is damaged is named in the
// error, and makes the totals lower bounds.
func JobStats(s *session.Session, job lustre.Job) ([]lustre.JobStatsTotal, error) {
	chunks, damage := s.Chunks(dumpsKind, 0, math.MaxInt64)
	sum := lustre.NewJobStatsSum(job)
	for _, c := range chunks {
		var dump lustre.JobStatsDump
		if err := s.ReadJSON(c.Name, &dump); err != nil {
			dump, damage = lustre.JobStatsDump{Partial: true}, err
		}
		sum.Add(dump)
	}
	return sum.Totals(), damage
}
