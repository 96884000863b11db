// Package faketree makes /sys/class/infiniband trees whose counters a test can
// change while a recorder holds the files open.
package faketree

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// The counter files that tests change most.
const (
	XmitData = "counters/port_xmit_data"
	RcvData  = "counters/port_rcv_data"
	XmitWait = "counters/port_xmit_wait"
)

// Counters are the 21 files of an adapter with 64-bit traffic counters.
func Counters() []string {
	return strings.Fields(`port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets port_xmit_wait
		unicast_xmit_packets unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets symbol_error
		link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors
		port_xmit_discards port_xmit_constraint_errors port_rcv_constraint_errors local_link_integrity_errors
		excessive_buffer_overrun_errors VL15_dropped`)
}

// Port is port 1 of a fake adapter.
type Port struct {
	t testing.TB
	// Device is the adapter's folder, and Dir the port's.
	Device, Dir string
}

// Add makes an adapter under a "class" folder, with all counters at zero. It
// appears whole. Rate is the text of the file "rate".
func Add(t testing.TB, class, name string, guid uint64, rate string) Port {
	t.Helper()
	staged := filepath.Join(class, ".new-"+name)
	p := Port{t, staged, filepath.Join(staged, "ports", "1")}
	id := fmt.Sprintf("%04x:%04x:%04x:%04x", guid>>48, uint16(guid>>32), uint16(guid>>16), uint16(guid))
	for file, text := range map[string]string{
		"../../node_guid": id, "../../node_desc": "fake " + name, "../../fw_ver": "28.39.1002",
		"../../board_id": "FAKE_0001", "../../hca_type": "MT4129",
		"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": rate, "link_layer": "InfiniBand",
		"lid": fmt.Sprintf("%#x", guid&0xfff), "gids/0": "fe80:0000:0000:0000:" + id,
	} {
		p.Write(file, text)
	}
	for _, file := range Counters() {
		p.Set("counters/"+file, 0)
	}
	p.Device = filepath.Join(class, "infiniband", name)
	p.Dir = filepath.Join(p.Device, "ports", "1")
	p.check(os.MkdirAll(filepath.Dir(p.Device), 0o755))
	p.check(os.Rename(staged, p.Device))
	return p
}

func (p Port) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Write overwrites one of the port's files in place, with one write.
func (p Port) Write(file, text string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, file)
	p.check(os.MkdirAll(filepath.Dir(path), 0o755))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	p.check(err)
	defer f.Close()
	_, err = f.WriteString(text + "\n")
	p.check(err)
	p.check(f.Truncate(int64(len(text) + 1)))
}

// Set sets a counter. Its width is fixed, so that a reader never sees it cut.
func (p Port) Set(file string, value uint64) {
	p.t.Helper()
	p.Write(file, fmt.Sprintf("%20d", value))
}

// Count adds to a counter.
func (p Port) Count(file string, n uint64) {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, file))
	p.check(err)
	value, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	p.check(err)
	p.Set(file, value+n)
}

// Remove makes the adapter vanish at once.
func (p Port) Remove() {
	p.t.Helper()
	aside := filepath.Join(filepath.Dir(p.Device), "..", ".gone")
	p.check(os.Rename(p.Device, aside))
	p.check(os.RemoveAll(aside))
}
