// Package lustre reads three views of a Lustre file system.
//
// Everybody's load comes from SeaStream. A [Source] yields [Record] values, an
// [Integrator] turns them into the [Load] of a window, [Latest] keeps the
// newest for an exporter, and [Forward] passes them on.
//
// A node's own I/O comes from the client's statistics, through [OpenClient].
//
// A job's total as the servers counted it comes from dumps of job_stats,
// through [ReadJobStats] or a [JobStatsCommand], and a [JobStatsSum].
package lustre
