package child

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/internal/role"
)

// WitnessRole is the role in which a process is to call Testify.
const WitnessRole = "signal-witness"

// witnessLag is how far apart two processes may notice the same signal.
const witnessLag = 100 * time.Millisecond

// Witness is a process beside the command that reports the signals it gets.
//
// Ctrl+C, or a scheduler's signal to the whole job, reaches the command as well
// as ibprof, and passing it on would deliver it twice: mpirun and srun take a
// second interrupt as an order to abort. Go does not say who sent a signal, but
// one that also reached the witness was not for ibprof alone.
type Witness struct {
	conn    io.Closer
	reports chan report
	ready   chan struct{}
}

type report struct {
	signal syscall.Signal
	at     time.Time
}

// Summon starts a witness. If that fails, every signal is passed on.
func Summon() *Witness {
	w := &Witness{reports: make(chan report, 64), ready: make(chan struct{})}
	cmd := role.Command(WitnessRole)
	// It stays in our process group, and out of reach of "pkill ibprof".
	cmd.SysProcAttr, cmd.Args[0] = nil, WitnessRole
	conn, err := role.Connect(cmd)
	if err != nil {
		close(w.ready)
		return w
	}
	w.conn = conn
	go func() {
		number := make([]byte, 1)
		_, err := conn.Read(number)
		for close(w.ready); err == nil; {
			if _, err = conn.Read(number); err == nil && len(w.reports) < cap(w.reports) {
				w.reports <- report{syscall.Signal(number[0]), time.Now()}
			}
		}
		_ = cmd.Wait()
	}()
	return w
}

// Await waits a moment for the witness to be listening.
func (w *Witness) Await() {
	select {
	case <-w.ready:
	case <-time.After(time.Second):
	}
}

func (w *Witness) saw(sig os.Signal) bool {
	asked := time.Now()
	for timeout := time.After(witnessLag); ; {
		select {
		case r := <-w.reports:
			if r.signal == sig && asked.Sub(r.at) < 5*witnessLag {
				return true
			}
		case <-timeout:
			return false
		}
	}
}

func (w *Witness) dismiss() {
	if w.conn != nil {
		w.conn.Close()
	}
}

// Testify writes a zero, and then the number of each signal, until in ends.
func Testify(in io.Reader, out io.Writer) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals)
	signal.Reset(syscall.SIGURG) // the runtime's own
	signals <- syscall.Signal(0)
	go func() {
		for sig := range signals {
			number, _ := sig.(syscall.Signal)
			_, _ = out.Write([]byte{byte(number)})
		}
	}()
	_, _ = io.Copy(io.Discard, in)
}
