// Package fabric reads an InfiniBand fabric's topology, routes and switch
// counters, and works out what they mean for a job.
//
// A [Sweeper] does the reading: with its own datagrams through libibumad,
// through infiniband-diags, or from saved output. Everything else is a pure
// function of plain data, which a test or a simulator may as well construct:
//
//   - [Compare] gives the change between two snapshots.
//   - [Trace] follows the forwarding tables between two hosts.
//   - [PartOf] finds the part of a fabric that a job may use.
//   - [Analysis] turns the sweeps of that part into load, faults and bounds.
//
// A job's leader needs this much:
//
//	s := fabric.NewSweeper(options)
//	defer s.Close()
//	part, err := s.Locate(ctx, hosts) // once; store it
//	sweep, err := s.SweepPart(ctx, part) // at every interval; store its rows
package fabric
