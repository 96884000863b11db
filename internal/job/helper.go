package job

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/child"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/role"
	"github.com/ibprof/ibprof/internal/series"
	"github.com/ibprof/ibprof/sched"
)

// The roles of helper processes.
const (
	roleSample  = "sample"
	roleShip    = "ship"
	roleLead    = "lead"
	roleRecover = "recover"
	roleLink    = "link"
	// What srun and ssh start on other nodes, and its go-between.
	roleRelay  = "relay"
	roleOrphan = "orphan"
	// For launchers that give their tasks no stdin; the task is an argument.
	roleStart = "start"
	roleStop  = "stop"
)

// task is what a sampler or a leader is told, in the first line of its input.
type task struct {
	Options  Options
	Manifest session.Manifest
	// Key names the sampler's socket; by default the output and the host do.
	Key string
	// Held ties the process to its input: it ends when that does.
	Held bool
	// Skip is a host that has a sampler already.
	Skip string
	// Job is the batch job, if there is one, and Hook is set if hooks record it.
	Job  *sched.Job
	Hook *hookTask
	// Ranks says that each node stops when its own ranks do.
	Ranks bool
	// LocalRanks is how many ranks this node has, if that is known.
	LocalRanks int
	// Limit is when the job will be killed, if that is known.
	Limit time.Time
	// Link is a path that is to lead to the output.
	Link string
}

func (t task) key() string { return cmp.Or(t.Key, outputKey(t.Options.Output, t.Options.Host)) }

func (t task) plan() capture.Plan {
	plan := t.Options.plan(t.Manifest)
	plan.Limit = t.Limit
	if t.Hook != nil {
		plan.Access, plan.Shipper = &t.Hook.Access, t.Hook.Shipper
	}
	return plan
}

func (t task) line() []byte {
	line, _ := json.Marshal(t) // plain structs, which cannot fail
	return line
}

// spawn starts a helper on this node and gives it its task.
func spawn(name string, t task) (*control.Client, error) { return connect(role.Command(name), t) }

func connect(cmd *exec.Cmd, t task) (*control.Client, error) {
	conn, err := role.Connect(cmd)
	if err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }()
	client := control.NewClient(conn)
	client.SendLine(t.line())
	return client, nil
}

// Helper is the whole life of a helper process. It returns the exit status.
func Helper(args []string, in io.Reader, out io.Writer) int {
	if len(args) == 0 {
		return 2
	}
	switch name := args[0]; {
	case name == child.WitnessRole:
		role.Enter(name)
		child.Testify(in, out)
		return 0
	case name == roleShip:
		role.Enter("ibprof")
		return shipHelper(in, out)
	case name == roleOrphan:
		return orphan(in, out)
	case len(args) == 2:
		in = bytes.NewReader(append([]byte(args[1]), '\n'))
	}
	role.Enter("ibprof")
	input := bufio.NewReader(in)
	line, _ := input.ReadBytes('\n')
	var t task
	if err := json.Unmarshal(line, &t); err != nil {
		return 2
	}
	return t.perform(args[0], input, out)
}

func (t task) perform(name string, in io.Reader, out io.Writer) (status int) {
	log := t.log()
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a fault in ibprof", "role", name, "cause", cause)
			status = 1
		}
	}()
	if err := role.Pin(t.Options.CPUs); err != nil {
		log.Warn(err.Error())
	}
	t.Options.Host = cmp.Or(t.Options.Host, nodeName(os.Environ()))
	var err error
	switch name {
	case roleSample, roleLead:
		err = t.serve(name, in, out)
	case roleRelay:
		err = t.relay(in, out)
	case roleRecover:
		capture.Recover(t.Options.Spool, shipInChild)
	case roleLink:
		err = os.Symlink(t.Options.Output, t.Link) // never in place of anything
	case roleStart:
		_, err = t.start()
	case roleStop:
		_, err = stopKeys(t.Options, []string{t.key()})
	default:
		return 2
	}
	if err != nil {
		log.Warn(err.Error(), "role", name)
		return 1
	}
	return 0
}

func (t task) serve(name string, in io.Reader, out io.Writer) error {
	server := control.NewServer()
	defer server.Close()
	server.Serve(in, out, t.Held)
	// SIGTERM announces a kill, so the data is finished first. It ends a job at its
	// time limit, but reaches a hook's recorder only if the node shuts down. What
	// is held goes on with its command, which may yet write a checkpoint.
	if t.Held {
		onSignal(server.Warn, syscall.SIGTERM)
	} else {
		stopOn(server, record.End{Reason: "its recorder was told to end (SIGTERM)", Interrupted: t.Hook != nil}, syscall.SIGTERM)
	}
	if name == roleLead {
		return t.lead(server)
	}
	server.Await(t.LocalRanks-1, t.Options.Wait/3)
	return t.sample(server)
}

func stopOn(server *control.Server, end record.End, signals ...os.Signal) {
	onSignal(func() { server.Stop(control.Stop{End: end}) }, signals...)
}

func onSignal(act func(), signals ...os.Signal) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, signals...)
	go func() {
		<-caught
		act()
	}()
}

func shipHelper(in io.Reader, out io.Writer) int {
	role.Nice()
	signal.Ignore(syscall.SIGTERM) // it ends by itself, and may be the one that finishes the data
	var order capture.Order
	if json.NewDecoder(in).Decode(&order) != nil || json.NewEncoder(out).Encode(capture.Ship(order)) != nil {
		return 1
	}
	return 0
}

// shipInChild is a capture.Shipper.
func shipInChild(order capture.Order, account *capture.Account) (receipt capture.Receipt) {
	cmd := role.Command(roleShip)
	if account != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: account.UID, Gid: account.GID}
	}
	conn, err := role.Connect(cmd)
	if err != nil {
		return capture.Receipt{Error: fmt.Sprintf("the shipper could not start: %v", err)}
	}
	defer conn.Close()
	if json.NewEncoder(conn).Encode(order) != nil || json.NewDecoder(conn).Decode(&receipt) != nil {
		receipt.Error = "the shipper was killed"
	}
	if _ = cmd.Wait(); cmd.ProcessState != nil {
		receipt.CPU = series.Of(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
	}
	return receipt
}
