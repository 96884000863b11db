package job

import (
	"errors"
	"fmt"
	"time"

	"github.com/ibprof/ibprof/capture"
	"github.com/ibprof/ibprof/internal/control"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/role"
)

// sample is the sampler: it records this host until it is stopped, and tells
// the server's connections how far it is.
func (t task) sample(server *control.Server) error {
	role.Lean()
	s := &sampler{task: t, server: server, recovered: make(chan struct{})}
	recorder, err := s.begin()
	if err != nil {
		server.Publish(control.Status{Host: t.Options.Host, Phase: control.Done, Error: err.Error(), Busy: errors.Is(err, control.ErrBusy)})
		return err
	}
	controls := make(chan capture.Control, 64)
	go s.steer(controls)
	var messages []string
	for _, note := range recorder.Notes() {
		messages = append(messages, note.Text)
	}
	s.publish(control.Status{Phase: control.Baseline, Messages: messages})

	receipt := recorder.Run(controls, shipInChild, s, t.Options.Wait*2/3)
	if receipt.Error != "" && !receipt.Refused {
		receipt.Error += fmt.Sprintf("; the data stays in %s, and the next recording on %s ships it", s.Options.Spool, t.Options.Host)
	}
	s.failure = errors.Join(s.failure, errorOf(receipt.Error))
	server.Unlisten()
	if s.joined {
		select {
		case <-s.recovered:
		case <-time.After(time.Second):
		}
	}
	s.publish(control.Status{Phase: control.Done, Error: textOf(s.failure)})
	return s.failure
}

type sampler struct {
	task
	server    *control.Server
	joined    bool
	recovered chan struct{}
	failure   error
}

func (s *sampler) begin() (recorder *capture.Recorder, err error) {
	if s.Options.Spool, err = s.Options.OpenSpool(); err != nil {
		return nil, err
	}
	guest := -1
	if s.Hook != nil {
		guest = s.Hook.Access.Owner
	}
	if err := s.server.Listen(s.Options.Spool, s.key(), guest); err != nil {
		return nil, err
	}
	sources, err := s.Options.nodeSources()
	if err != nil {
		return nil, err
	}
	return capture.Start(s.plan(), sources, nil)
}

func (s *sampler) publish(status control.Status) {
	status.Host, status.Output = s.Options.Host, s.Options.Output
	s.server.Publish(status)
}

// Joined implements capture.Progress.
func (s *sampler) Joined(receipt capture.Receipt) {
	if receipt.Refused {
		return // Done follows at once
	}
	s.joined = true
	s.publish(control.Status{Phase: control.Joined, Error: receipt.Error})
	go func() {
		defer close(s.recovered)
		if receipt.Error != "" {
			s.log().Warn(receipt.Error)
		}
		capture.Recover(s.Options.Spool, shipInChild)
		role.Shed()
	}()
}

// Stopped implements capture.Progress.
func (s *sampler) Stopped(err error) {
	s.failure = err
	s.publish(control.Status{Phase: control.Stopped, Error: textOf(err)})
}

// steer passes requests to the recorder, and ends it when its time is up.
func (s *sampler) steer(controls chan<- capture.Control) {
	if d := s.Options.Duration; d > 0 {
		time.AfterFunc(d, func() { s.server.Stop(control.Stop{End: record.End{Reason: "its duration was over"}}) })
	}
	if s.Job != nil && !s.Held {
		go s.watchJob(s.server)
	}
	go s.passMarks(controls)
	var stop control.Stop
	select {
	case stop = <-s.server.Stops:
	case <-s.server.Warned:
		controls <- capture.Control{Checkpoint: "the data was finished at SIGTERM, while the command still ran"}
		stop = <-s.server.Stops
	}
	controls <- capture.Control{Stop: &stop.End, Discard: stop.Discard}
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
