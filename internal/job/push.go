package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/internal/exporter/jobview"
	"github.com/ibprof/ibprof/internal/gateway"
	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/report"
)

// pushGrace is how long the job's end waits for its last push, which then goes
// on in the background. A scheduler may end the leader soon after "run".
const pushGrace = 300 * time.Millisecond

// stateEnding is a job that has ended, and is not merged yet.
const stateEnding session.State = "ending"

// PushOptions are the settings of push.
type PushOptions struct {
	gateway.Options
	// MaxHosts is the size up to which a job has series for each host.
	MaxHosts uint
}

func defaultPushOptions() PushOptions { return PushOptions{MaxHosts: 32} }

// paths lists the settings that are paths.
func (o *PushOptions) paths() []*string {
	return []*string{&o.PasswordFile, &o.CAFile, &o.CertFile, &o.KeyFile}
}

// pushCompanions gives none for a site recorder, which has no job to push.
func (o Options) pushCompanions() []companion {
	if o.Push.URL == "" || !slices.ContainsFunc(NodeSources(), o.has) {
		return nil
	}
	return []companion{&pusher{}}
}

// pusher is the companion that shows the job on a Pushgateway. Nothing waits for
// its requests but the next one, which must not be overtaken.
type pusher struct {
	// latest is the job as it was last seen running, and busy ends with the last request.
	latest jobview.Job
	busy   chan struct{}
	// failing says that the last request failed, and has been logged.
	failing bool
	ended   sync.Once
}

func (p *pusher) follow(ctx context.Context, l *leader, ready func()) {
	ready()
	p.pushRates(ctx, l)
	// A hook's leader may wait minutes for hosts and records before it merges.
	if l.Hook != nil {
		p.send(l, p.bare(l, stateEnding), 1)
	}
}

// bare is the ended job without any figure.
func (p *pusher) bare(l *leader, state session.State) jobview.Job {
	j := p.latest
	j.State, j.End, j.ValidUntil, j.Figures, j.Hosts = state, l.end, time.Time{}, nil, nil
	for _, h := range p.latest.Hosts {
		j.Hosts = append(j.Hosts, jobview.Host{Name: h.Name})
	}
	return j
}

func (p *pusher) pushRates(ctx context.Context, l *leader) {
	o := l.Options
	period := max(o.Ship, o.Flush, o.Interval, 100*time.Millisecond)
	// A host may miss a shipment, and a push may be slow, before either is stale.
	watch := jobview.Watch{Session: l.session, Patience: 3*period + 10*time.Second}
	for {
		l.mu.Lock()
		facts := l.job
		l.mu.Unlock()
		// A look that was cut short lacks hosts, and serves only if there is no other.
		if now := watch.Look(ctx, facts, time.Now()); ctx.Err() == nil || p.latest.Start.IsZero() {
			p.latest = now
		}
		if ctx.Err() != nil {
			return
		}
		due := time.After(period)
		p.send(l, p.latest, 1)
		select {
		case <-p.busy:
		case <-ctx.Done():
			return
		}
		select {
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

// conclude sees to it that the rates go even if the session cannot be merged.
func (p *pusher) conclude(_ context.Context, l *leader) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.afterwards = append(l.afterwards, func() {
		p.end(l, p.bare(l, session.Interrupted))
		<-p.busy
	})
}

// end sends the job's last state, once. A hook's leader has time to try again.
func (p *pusher) end(l *leader, j jobview.Job) (outcome <-chan error) {
	p.ended.Do(func() {
		tries := 1
		if l.Hook != nil {
			tries = 3
		}
		outcome = p.send(l, j, tries)
	})
	return outcome
}

// send replaces the job's group in the background, after the requests before it.
func (p *pusher) send(l *leader, j jobview.Job, tries int) <-chan error {
	before, done, outcome := p.busy, make(chan struct{}), make(chan error, 1)
	p.busy = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		err := l.Options.Push.replace(j, tries)
		if err != nil && (!p.failing || tries > 1) {
			l.log.Warn(err.Error())
		}
		p.failing = err != nil
		outcome <- err
	}()
	return outcome
}

func (o PushOptions) replace(j jobview.Job, tries int) error {
	client, err := gateway.New(o.Options)
	if err != nil {
		return err
	}
	for pause := 2 * time.Second; ; pause *= 10 {
		err = client.Replace(context.Background(), j.Group(), j.Page(o.MaxHosts))
		if tries--; err == nil || tries == 0 || errors.Is(err, gateway.ErrRefused) {
			return err
		}
		time.Sleep(pause)
	}
}

// pushResult is called once the leader has merged the session.
func (l *leader) pushResult(merged *report.Report) {
	for _, c := range l.companions {
		p, ok := c.(*pusher)
		if !ok {
			continue
		}
		select {
		case err := <-p.end(l, merged.Figures()):
			if err != nil {
				l.postscript = fmt.Sprintf("\nThe job was not pushed (\"ibprof push SESSION\" does that later): %s\n", plaintext.Terminal(err.Error()))
			}
		case <-time.After(pushGrace):
			l.postscript = "\nThe Pushgateway has not answered yet. If the job does not show there, use \"ibprof push SESSION\".\n"
		}
	}
}
