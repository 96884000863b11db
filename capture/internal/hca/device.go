package hca

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ibprof/ibprof/capture/internal/kernfile"
	"github.com/ibprof/ibprof/internal/record"
	"github.com/ibprof/ibprof/internal/series"
)

// settleReads is how many readings after a device has appeared look for more
// files, which the kernel adds one by one.
const settleReads = 5

// scanEvery is how often a settled device is searched for new files. They are
// rare, and listing costs more than reading.
const scanEvery = 600 * series.Second

// device is the source for one life of one RDMA device.
type device struct {
	class     *Class
	name, dir string
	removed   atomic.Bool // set by the class

	guid, label string // label is the name in the tables
	identity    record.Port
	pin         kernfile.File
	ports       []*port
	settling    int
	scanIn      series.Micros
	started     bool
}

// Read implements record.Source.
func (d *device) Read(r *record.Reading) {
	if d.removed.Load() {
		d.retire(r)
		return
	}
	if !d.started {
		d.start(r)
	}
	full := r.Full || d.settling > 0
	if r.Full {
		d.scanIn -= r.SlowInterval
	}
	if r.Full && (d.scanIn < 0 || r.Last || len(d.ports) == 0) || d.settling > 0 {
		d.settling, d.scanIn = max(d.settling-1, 0), scanEvery
		d.scan(r)
	}
	// Traffic first, so that it is as close to the sample's time as can be.
	for _, p := range d.ports {
		p.fast.read(r)
	}
	for _, p := range d.ports {
		if full {
			p.slow.read(r)
		}
		if full && p.Port != 0 {
			r.Ports = append(r.Ports, p.facts(r, d.identity))
		}
	}
}

func (d *device) start(r *record.Reading) {
	d.started = true
	if !r.First {
		d.settling = settleReads
	}
	// An open folder keeps its inode from being used again, so the class can
	// tell this life of the device from the next. The read only opens it.
	d.pin.Path = d.dir
	_, _ = d.pin.Read(nil)
	text := func(name string) string { r.Reads++; return kernfile.Text(filepath.Join(d.dir, name)) }
	d.guid = parseGUID(text("node_guid"))
	d.identity = record.Port{NodeGUID: d.guid, Description: text("node_desc"), Firmware: text("fw_ver")}
	if link, err := os.Readlink(filepath.Join(d.dir, "device", "driver")); err == nil {
		d.identity.Driver = filepath.Base(link)
	} else if strings.HasPrefix(d.name, "hfi1") || strings.Contains(text("board_id"), "Omni-Path") {
		d.identity.Driver = omniPathDriver
	}
	if d.class.names.assign(d) != d.name {
		r.Note("device-renamed", fmt.Sprintf("After a driver reload, the adapter now called %s is recorded as %s.", d.name, d.label))
	}
}

// scan finds ports and counter files that have appeared. The device's own
// hw_counters, which belong to no port, are recorded as port 0.
func (d *device) scan(r *record.Reading) {
	entries, err := os.ReadDir(filepath.Join(d.dir, "ports"))
	for _, e := range entries {
		if number, err := strconv.Atoi(e.Name()); err == nil && number > 0 && d.class.filter.allows(d.name, e.Name()) {
			d.port(number, filepath.Join(d.dir, "ports", e.Name())).scan(r, d.identity.Driver)
		}
	}
	if unix.Access(filepath.Join(d.dir, "hw_counters"), unix.F_OK) == nil {
		d.port(0, d.dir).scan(r, d.identity.Driver)
	}
	if len(entries) == 0 && len(d.ports) == 0 && d.settling == 0 {
		why := "it has no ports"
		if err != nil {
			why = err.Error()
		}
		r.Note("device-skipped", fmt.Sprintf("%s is not recorded: %s.", d.name, why))
	}
}

func (d *device) port(number int, dir string) *port {
	i := slices.IndexFunc(d.ports, func(p *port) bool { return p.Port == number })
	if i < 0 {
		i = len(d.ports)
		d.ports = append(d.ports, &port{Object: record.Object{Kind: record.KindPort, Device: d.label, Port: number}, dir: dir})
	}
	return d.ports[i]
}

// retire closes the files of a device that has gone.
func (d *device) retire(r *record.Reading) {
	r.Done = true
	d.pin.Close()
	for _, p := range d.ports {
		p.close()
		if p.Port != 0 {
			gone := p.last
			gone.Object, gone.State, gone.PhysState = p.Object, record.StateGone, ""
			r.Ports = append(r.Ports, gone)
		}
	}
	if d.started {
		r.Note("device-gone", fmt.Sprintf("%s disappeared during the recording; what it carried after its last reading is not counted.", d.label))
	}
}

// String names the device in the note about a source that is stuck.
func (d *device) String() string { return d.name }
