// Package hca reads the counters of RDMA devices from /sys/class/infiniband.
//
// On hardware each read of a counter is a firmware command, which can block
// for a minute. So each device is a source of its own, and only traffic and
// wait are read at every interval.
package hca

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ibprof/ibprof/internal/record"
)

// maxListing bounds the listing of the class folder: some 4,000 devices.
const maxListing = 128 << 10

// Class is the source that watches for devices, and adds a source for each.
type Class struct {
	dir     string
	filter  Filter
	fd      int
	buf     []byte
	listing []uint64 // the inodes last seen
	devices map[entry]*device
	names   names
}

// entry is one life of a device: a reloaded driver makes a new inode.
type entry struct {
	name  string
	inode uint64
}

// New returns the source for the devices under a sysfs root.
func New(sysfs string, filter Filter) *Class {
	return &Class{dir: filepath.Join(sysfs, "class", "infiniband"), filter: filter, fd: -1,
		buf: make([]byte, 4096), devices: map[entry]*device{}, names: names{byGUID: map[string]string{}}}
}

// Read implements record.Source.
func (c *Class) Read(r *record.Reading) {
	listing := c.list()
	if !r.Full && c.unchanged(listing) {
		return
	}
	var present []entry
	c.listing = c.listing[:0]
	for inode, name := range entries(listing) {
		c.listing = append(c.listing, inode)
		if c.filter.allows(string(name), "") {
			present = append(present, entry{string(name), inode})
		}
	}
	for e, d := range c.devices {
		if !slices.Contains(present, e) {
			d.removed.Store(true)
			delete(c.devices, e)
		}
	}
	for _, e := range present {
		if c.devices[e] == nil {
			c.devices[e] = &device{class: c, name: e.name, dir: filepath.Join(c.dir, e.name)}
			r.Sources = append(r.Sources, c.devices[e])
		}
	}
	if r.First && len(present) == 0 {
		r.Note("no-rdma", c.whyNone())
	}
}

func (c *Class) whyNone() string {
	if len(c.listing) > 0 {
		return fmt.Sprintf("No RDMA device in %s matches --devices %s.", c.dir, strings.Join(c.filter, ","))
	}
	return fmt.Sprintf("No RDMA device in %s, so there are no InfiniBand or RoCE counters.", c.dir)
}

// list reads the folder's raw entries through a descriptor that stays open.
func (c *Class) list() []byte {
	if c.fd < 0 {
		if c.fd, _ = unix.Open(c.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); c.fd < 0 {
			return nil
		}
	}
	const longestEntry = 280
	for {
		_, _ = unix.Seek(c.fd, 0, io.SeekStart)
		n, err := unix.Getdents(c.fd, c.buf)
		if n > len(c.buf)-longestEntry && len(c.buf) < maxListing {
			c.buf = make([]byte, 2*len(c.buf))
			continue
		}
		if err != nil || len(c.listing) == 0 && c.unchanged(c.buf[:n]) {
			// The folder itself goes with the RDMA stack, and returns as another.
			_ = unix.Close(c.fd)
			c.fd = -1
		}
		return c.buf[:max(n, 0)]
	}
}

func (c *Class) unchanged(listing []byte) bool {
	i := 0
	for inode := range entries(listing) {
		if i == len(c.listing) || c.listing[i] != inode {
			return false
		}
		i++
	}
	return i == len(c.listing)
}

// entries yields the inode and name of each linux_dirent64 that is not hidden.
func entries(listing []byte) func(func(uint64, []byte) bool) {
	const lengthAt, nameAt = 16, 19
	return func(yield func(uint64, []byte) bool) {
		for len(listing) > nameAt {
			length := binary.NativeEndian.Uint16(listing[lengthAt:])
			name, _, _ := bytes.Cut(listing[nameAt:length], []byte{0})
			if name[0] != '.' && !yield(binary.NativeEndian.Uint64(listing), name) {
				return
			}
			listing = listing[length:]
		}
	}
}

// names keeps one name for each adapter through driver reloads, which may
// rename it or give its name to another.
type names struct {
	sync.Mutex
	byGUID map[string]string
	owners []*device
}

// assign gives the name under which a device is recorded.
func (n *names) assign(d *device) string {
	n.Lock()
	defer n.Unlock()
	// Virtual functions and sub-devices may share a GUID with a living device.
	n.owners = slices.DeleteFunc(n.owners, func(o *device) bool { return o == d || o.removed.Load() })
	inUse := func(name string) bool {
		return slices.ContainsFunc(n.owners, func(o *device) bool { return o.label == name })
	}
	name, known := n.byGUID[d.guid]
	if !known || inUse(name) {
		name = d.name
		for i := 2; inUse(name) || d.guid != "" && n.belongsToAnother(name, d.guid); i++ {
			name = fmt.Sprintf("%s#%d", d.name, i)
		}
	}
	if !known && d.guid != "" {
		n.byGUID[d.guid] = name
	}
	d.label, n.owners = name, append(n.owners, d)
	return name
}

func (n *names) belongsToAnother(name, guid string) bool {
	for other, taken := range n.byGUID {
		if taken == name && other != guid {
			return true
		}
	}
	return false
}
