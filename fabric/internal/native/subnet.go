// Package native discovers and sweeps a subnet with its own datagrams.
package native

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ibprof/ibprof/fabric/internal/mad"
	"github.com/ibprof/ibprof/fabric/internal/model"
)

// Config is how to query.
type Config struct {
	Limits mad.Limits
	MKey   uint64
	Now    func() time.Time
}

// Port is an open local port.
type Port interface {
	mad.Transport
	Close()
}

// Subnet reads the subnet behind one local port. It is not safe for concurrent use.
type Subnet struct {
	port   Port
	engine *mad.Engine
	now    func() time.Time
	self   model.PortID
	key    string

	// fresh is our own last discovery, until the first sweep after it.
	fresh *model.Topology
	// What sweeps have learnt about the ports of one topology.
	index   *model.Index
	agents  map[model.GUID]*agent
	layouts map[mad.Capabilities]*layouts
	links   map[model.PortID]*link
}

// Attach takes over an open port and learns which subnet it is on.
func Attach(ctx context.Context, port Port, local model.Local, c Config) (*Subnet, error) {
	s := &Subnet{port: port, engine: mad.NewEngine(port, c.Limits, c.MKey), now: c.Now, layouts: map[mad.Capabilities]*layouts{}}
	s.engine.Ask(&mad.Target{}, mad.Query{Class: mad.Directed, Attribute: mad.AttrNodeInfo, Done: func(d *mad.Data, err error) {
		if err == nil {
			info := d.NodeInfo()
			s.self = model.PortID{Node: info.GUID, Port: info.Arrival}
		}
	}})
	// Subnet prefixes are mostly left at their default, so the manager's GUID is
	// the one name that all hosts of a subnet agree on and no other subnet has.
	if local.ManagerLID != 0 {
		s.engine.Ask(&mad.Target{LID: local.ManagerLID}, mad.Query{Class: mad.LIDRouted, Attribute: mad.AttrNodeInfo, Done: func(d *mad.Data, err error) {
			if err == nil {
				s.key = "native-" + d.NodeInfo().PortGUID.String()
			}
		}})
	}
	err := s.engine.Run(ctx)
	if err == nil && s.self.Node == 0 {
		if err = model.ErrNoManagement; ctx.Err() != nil {
			err = fmt.Errorf("query %v: %w", local, ctx.Err())
		}
	}
	if err != nil {
		port.Close()
		return nil, err
	}
	if s.key == "" {
		// A subnet runs on after its manager has died.
		s.key = "native-unmanaged"
	}
	return s, nil
}

// Key names the subnet in a cache.
func (s *Subnet) Key() string { return s.key }

// Within reports whether the local port is in a topology.
func (s *Subnet) Within(x *model.Index) bool {
	return x.Port(s.self) != nil || x.IsSwitch(s.self.Node)
}

// Close closes the local port.
func (s *Subnet) Close() { s.port.Close() }

func reasonOf(err error) model.Reason {
	switch {
	case errors.Is(err, mad.ErrRefused):
		return model.Refused
	case errors.Is(err, mad.ErrDeadline):
		return model.Deadline
	case errors.Is(err, mad.ErrBudget):
		return model.OverBudget
	default:
		return model.NoAnswer
	}
}
