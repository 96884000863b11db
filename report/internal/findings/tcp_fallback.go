package findings

import (
	"fmt"

	"github.com/ibprof/ibprof/internal/units"
)

// tcpFallback reports a job whose hosts exchanged more over TCP than by RDMA,
// although they had RDMA ports. Reading from a file server goes one way only, and
// does not count.
func (q *inquiry) tcpFallback() {
	var hosts []*host
	var ethernet, ipoib stretch
	var rdma float64
	for _, h := range q.hosts {
		tcp := q.sustained(h.ethernet, h.rdma) || q.sustained(h.ipoib, h.rdma)
		if tcp && len(h.rails()) > 0 && h.ethernet.sum+h.ipoib.sum > h.rdma.sum {
			hosts, rdma = append(hosts, h), rdma+h.rdma.sum
			ethernet.include(h.ethernet)
			ipoib.include(h.ipoib)
		}
	}
	// One host alone talks to something outside the job.
	if len(hosts) < 2 {
		return
	}
	way, tcp := "Ethernet", ethernet
	if ipoib.sum > ethernet.sum {
		way, tcp = "IPoIB", ipoib
	}
	f := Finding{Code: TCPFallback, Severity: Warning, Area: Job, Actor: User, Subjects: hostNames(hosts),
		Message: fmt.Sprintf("%s exchanged %s over %s and %s by RDMA, although their RDMA ports were up.",
			units.Plural(len(hosts), "host"), units.Bytes(tcp.sum), way, units.Bytes(rdma)),
		Advice: "Check that MPI or NCCL was built with RDMA support, that a container has /dev/infiniband, and the settings UCX_TLS, FI_PROVIDER and NCCL_IB_DISABLE.",
		Evidence: []Figure{bytesOf("tcp", "over "+way, tcp.sum), bytesOf("rdma", "by RDMA", rdma),
			byteRateOf("host", "each host, each way", tcp.mean())}}
	if len(q.Job.Transport) > 0 {
		f.Advice += " The job had " + some(q.Job.Transport) + "."
	}
	weakenIfShared(&f, hosts)
	q.report(tcp.span, f)
}
