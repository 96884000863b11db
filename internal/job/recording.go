package job

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/role"
)

const (
	// baselinePatience is how long a sampler on this node may take to start.
	baselinePatience = 5 * time.Second
	// joinPatience is how long a start waits to hear that the session takes the
	// host. A file system that is slower holds up nothing.
	joinPatience = 2 * time.Second
)

// newTask is a recording of this node outside any job.
func newTask(o Options, environ []string) (task, error) {
	now := time.Now()
	o.Host = cmp.Or(o.Host, nodeName(environ))
	o.Output = cmp.Or(o.Output, fmt.Sprintf("ibprof-%s-%d", now.Format("20060102-150405"), os.Getpid()))
	err := o.absolute()
	return task{Options: o, Manifest: session.Manifest{
		ID:      now.UTC().Format("20060102T150405Z") + "-" + digest(fmt.Sprint(o.Host, os.Getpid(), now))[:6],
		Created: now.UTC(), Job: session.Job{User: UserName(environ)},
	}}, err
}

// Started is a recording that has taken its baseline.
type Started struct {
	Output   string
	Messages []string
}

// awaitStart waits for a sampler's baseline and, briefly, for its first
// shipment. An error means that it is not recording; unshipped, that it is, but
// only into the spool.
func awaitStart(sampler *control.Client) (s Started, unshipped, err error) {
	status := sampler.Await(control.Baseline, baselinePatience)
	s = Started{status.Output, status.Messages}
	if status.Phase != control.Baseline {
		if status.Busy {
			return s, nil, control.ErrBusy
		}
		return s, nil, errors.New(status.Error)
	}
	if status = sampler.Await(control.Joined, joinPatience); status.Phase == control.Done {
		return s, nil, errorOf(status.Error)
	} else if status.Phase == control.Joined {
		unshipped = errorOf(status.Error)
	}
	return s, unshipped, nil
}

// Capture records in this process until the duration is over, a signal comes or
// "stop" is called. It calls started once the baseline is taken.
func Capture(o Options, environ []string, started func(Started)) error {
	t, err := newTask(o, environ)
	if err == nil {
		err = role.Pin(o.CPUs)
	}
	if err != nil {
		return err
	}
	server := control.NewServer()
	defer server.Close()
	stopOn(server, record.End{Reason: "it was stopped by a signal"}, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	ours, theirs := net.Pipe()
	server.Serve(theirs, theirs, false)
	sampler := control.NewClient(ours)
	defer sampler.Close()
	ended := make(chan error, 1)
	if t.makeSite() {
		go func() { ended <- t.lead(server) }()
		s, err := awaitSite(sampler, o.Wait)
		if err != nil {
			return err
		}
		started(s)
		return <-ended
	}
	go func() { ended <- t.sample(server) }()

	s, unshipped, err := awaitStart(sampler)
	if err != nil || unshipped != nil {
		return t.abandon(sampler, errors.Join(err, unshipped))
	}
	t.Held = true
	leader := t.spawnLeaderIfNeeded(&s)
	started(s)
	err = <-ended
	if leader != nil {
		defer leader.Close()
		leader.Send(control.Request{Stop: &control.Stop{}})
		err = errors.Join(err, errorOf(leader.Await(control.Done, o.Wait).Error))
	}
	return err
}

// makeSite makes the task a site recorder's if it has no source on its node.
func (t *task) makeSite() bool {
	if !slices.ContainsFunc(NodeSources(), t.Options.has) {
		t.Manifest.Run, t.Options.SiteSession = session.SiteRun, ""
	}
	return t.isSite()
}

// awaitSite waits for a site recorder's first readings. One that takes longer
// than patience over them has started all the same.
func awaitSite(leader *control.Client, patience time.Duration) (Started, error) {
	status := leader.Await(control.Listening, baselinePatience)
	output := status.Output
	if status.Phase == control.Listening {
		if status = leader.Await(control.Baseline, patience); status.Phase == 0 {
			status.Error = ""
		}
	}
	if status.Busy {
		return Started{}, control.ErrBusy
	}
	return Started{output, status.Messages}, errorOf(status.Error)
}

// abandon ends a recording that cannot reach its session. Whoever started it is
// there to be told, so nothing is kept for later.
func (t task) abandon(sampler *control.Client, cause error) error {
	if !errors.Is(cause, control.ErrBusy) {
		sampler.Send(control.Request{Stop: &control.Stop{End: record.End{Reason: cause.Error(), Interrupted: true}, Discard: true}})
		sampler.Await(control.Done, baselinePatience)
	}
	return fmt.Errorf("cannot record %s into %s: %w", t.Options.Host, t.Options.Output, cause)
}

func (t task) spawnLeaderIfNeeded(s *Started) *control.Client {
	if !t.Options.needsLeader() {
		return nil
	}
	leader, err := spawn(roleLead, t)
	if err != nil {
		s.Messages = append(s.Messages, "Only this node's sources are recorded: "+err.Error())
		return nil
	}
	s.Messages = append(s.Messages, leader.Await(control.Baseline, baselinePatience).Messages...)
	return leader
}

// Start starts a detached recording, and returns once its baseline is taken.
func Start(o Options, environ []string) (Started, error) {
	t, err := newTask(o, environ)
	if err != nil {
		return Started{}, err
	}
	if t.makeSite() {
		leader, err := spawn(roleLead, t)
		if err != nil {
			return Started{}, err
		}
		defer leader.Close()
		return awaitSite(leader, o.Wait)
	}
	s, err := t.start()
	if err == nil {
		if leader := t.spawnLeaderIfNeeded(&s); leader != nil {
			leader.Close()
		}
	}
	return s, err
}

func (t task) start() (Started, error) {
	sampler, err := spawn(roleSample, t)
	if err != nil {
		return Started{}, err
	}
	defer sampler.Close()
	s, unshipped, err := awaitStart(sampler)
	if err != nil || unshipped != nil {
		return s, t.abandon(sampler, errors.Join(err, unshipped))
	}
	return s, nil
}

// Stop ends the recordings on this node that write to the output, or if that is
// not set, the only one. It gives their sessions, and ships what killed
// recorders have left.
func Stop(o Options) (outputs []string, err error) {
	if err := o.absolute(); err != nil {
		return nil, err
	}
	if o.Spool, err = o.OpenSpool(); err != nil {
		return nil, err
	}
	prefix := outputPrefix
	if o.Output != "" {
		prefix += digest(o.Output)
	}
	var keys []string
	for _, key := range control.Keys(o.Spool, prefix) {
		if (o.Host == "" || strings.Contains(key, "-"+digest(o.Host))) && control.Tell(o.Spool, key, control.Request{}) {
			keys = append(keys, strings.TrimSuffix(key, leaderSuffix))
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	if o.Output == "" && len(keys) > 1 {
		return nil, fmt.Errorf("%d recordings are running; choose one with --output", len(keys))
	}
	if len(keys) == 0 {
		recovered := make(chan struct{})
		go func() { capture.Recover(o.Spool, shipInChild); close(recovered) }()
		select {
		case <-recovered:
		case <-time.After(o.Wait):
		}
	}
	return stopKeys(o, keys)
}

func stopKeys(o Options, keys []string) (outputs []string, err error) {
	if o.Spool, err = o.OpenSpool(); err != nil {
		return nil, err
	}
	for _, key := range keys {
		for _, name := range []string{key, key + leaderSuffix} {
			process, dialErr := control.Dial(o.Spool, name)
			if dialErr != nil {
				continue
			}
			process.Send(control.Request{Stop: &control.Stop{End: record.End{Reason: "it was stopped"}}})
			status := process.Await(control.Done, o.Wait)
			process.Close()
			if err = errors.Join(err, errorOf(status.Error)); status.Output != "" && !slices.Contains(outputs, status.Output) {
				outputs = append(outputs, status.Output)
			}
		}
	}
	return outputs, err
}
