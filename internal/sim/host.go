package sim

import "time"

// Context is what a host's kernel says of it. All but memory is cumulative.
type Context struct {
	// CPU time, summed over the Cores.
	User, System, IOWait, Idle time.Duration
	// MemoryUsed is so many of MemoryBytes.
	MemoryUsed uint64
	// Ethernet is the interface eth0. IPoIB is ib0, whose bytes are in the port's counters too.
	Ethernet, IPoIB Interface
}

// Interface holds a network interface's counters.
type Interface struct{ XmitBytes, RcvBytes, XmitPackets, RcvPackets uint64 }

const (
	systemMemory    = 0.02
	systemShare     = 0.02   // of a job's CPU time
	tcpSecondsAByte = 0.5e-9 // of CPU, at each end
	ioWaitShare     = 0.5    // of the cores that a phase with I/O leaves free
	ethernetChatter = 24e3   // bytes a second of logins and monitoring, each way
	chatterFrame    = 300
)

type interfaceState struct{ out, in sent }

type hostState struct {
	user, system, ioWait float64 // seconds
	memory               float64 // share
	ethernet, ipoib      interfaceState
	mount                mountState
}

// Context gives a host's CPU, memory and network interfaces.
func (w *World) Context(host int) Context {
	h, chatter := &w.hosts[host], 0.0
	if w.spec.Noise > 0 {
		chatter = ethernetChatter * w.now.Seconds()
	}
	c := Context{
		User: duration(h.user), System: duration(h.system), IOWait: duration(h.ioWait),
		MemoryUsed: uint64(min(1, systemMemory+h.memory) * MemoryBytes),
		Ethernet:   h.ethernet.read(chatter), IPoIB: h.ipoib.read(0),
	}
	c.Idle = max(0, Cores*w.now-c.User-c.System-c.IOWait)
	return c
}

func (s *interfaceState) read(chatter float64) Interface {
	return Interface{
		XmitBytes: uint64(s.out.bytes + chatter), XmitPackets: uint64(s.out.packets + chatter/chatterFrame),
		RcvBytes: uint64(s.in.bytes + chatter), RcvPackets: uint64(s.in.packets + chatter/chatterFrame),
	}
}

// maxCPU leaves room for the kernel's network stack, so that idle time never falls.
const maxCPU = 0.93

// work adds a span of a job's phase to its hosts' and the file system's counters.
func (w *World) work(r *run, seconds float64) {
	p := r.plan
	for rank, host := range r.job.Hosts {
		h, busy := &w.hosts[host], min(maxCPU, p.CPU*(3+r.factor[rank])/4)
		h.user += Cores * busy * (1 - systemShare) * seconds
		h.system += Cores * busy * systemShare * seconds
		if p.IO.Read+p.IO.Write > 0 && (p.IO.Ranks == 0 || rank < p.IO.Ranks) {
			h.ioWait += Cores * (maxCPU - busy) * ioWaitShare * seconds
		}
	}
	for _, c := range p.chores {
		f := &p.flows[c.flow]
		scale := r.factor[f.rank] * r.pace * seconds
		if c.kind >= lustreRead {
			w.serve(c, p.IO, f.rate*scale)
			continue
		}
		if c.host >= 0 {
			w.hosts[c.host].tcp(c.kind, f.rate*scale).out.add(f, scale)
		}
		w.hosts[c.other].tcp(c.kind, f.rate*scale).in.add(f, scale)
	}
}

// tcp charges the host for moving bytes through its kernel, and gives the interface that they cross.
func (h *hostState) tcp(kind choreKind, bytes float64) *interfaceState {
	h.system += bytes * tcpSecondsAByte
	if kind == overIPoIB {
		return &h.ipoib
	}
	return &h.ethernet
}

func (s *sent) add(f *flow, seconds float64) {
	s.bytes += f.rate * seconds
	s.packets += f.packets * seconds
}
