package fabriclab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Console has ibsim carry out commands, and returns what it printed.
func (l *Lab) Console(commands ...string) string {
	l.t.Helper()
	// The console cuts lines at 127 bytes and reads them byte by byte; a script
	// has neither fault. A comment is echoed, which shows that all is done.
	const done = "#done"
	script, err := os.CreateTemp("", "ibsim")
	l.must(err)
	defer os.Remove(script.Name())
	_, err = script.WriteString(strings.Join(commands, "\n") + "\n")
	l.must(err)
	l.must(script.Close())
	_, err = fmt.Fprintf(l.console, "!%s\n%s\n", filepath.Clean(script.Name()), done)
	l.must(err)
	var out strings.Builder
	for !strings.Contains(tail(out.String()), done) {
		text, err := l.replies.ReadString('>')
		out.WriteString(text)
		if err != nil {
			l.t.Fatalf("ibsim ended: %v\n%s", err, out.String())
		}
	}
	for _, complaint := range []string{"not found", "unknown", "# bad", "can't"} {
		if strings.Contains(out.String(), complaint) {
			l.t.Fatalf("ibsim refused a command:\n%s", out.String())
		}
	}
	return out.String()
}

func tail(s string) string { return s[max(0, len(s)-64):] }

// SetCommand is the console command that sets a counter. The field is named as
// in "PortCounters.SymbolErrorCounter" or "PortCountersExtended.PortXmitData".
func SetCommand(n Node, port int, field string, value uint64) string {
	return fmt.Sprintf("PerformanceSet %q[%d] %s=%d", n.ID, port, field, value)
}

// Set sets a counter. Queries add 72 words to each port that they cross.
func (l *Lab) Set(n Node, port int, field string, value uint64) {
	l.t.Helper()
	l.Console(SetCommand(n, port, field, value))
}

// Unlink pulls a cable. Unlike hardware, ibsim does not count that in link_downed.
func (l *Lab) Unlink(n Node, port int) {
	l.t.Helper()
	l.Console(fmt.Sprintf("Unlink %q[%d]", n.ID, port))
}

// Drop makes a node lose a share of the queries to it for one attribute, or
// with attribute 0 of all datagrams that reach it or pass through it.
func (l *Lab) Drop(n Node, percent int, attribute uint16) {
	l.t.Helper()
	l.Console(fmt.Sprintf("Error %q %d %d", n.ID, percent, attribute))
}

// SwapLIDs gives each of two hosts the other's LID, behind the backs of those
// who have cached them, and waits until OpenSM routes to both.
func (l *Lab) SwapLIDs(a Node, lidA int, b Node, lidB int) {
	l.t.Helper()
	// OpenSM would restore the LIDs that it remembers, so a new one takes over.
	l.must(l.manager.Process.Kill())
	_ = l.manager.Wait()
	l.must(os.RemoveAll(filepath.Join(l.dir, "guid2lid")))
	l.must(os.Remove(filepath.Join(l.dir, "opensm.log")))
	l.Console("X 0", fmt.Sprintf("Baselid %q[1] %d", a.ID, lidB), fmt.Sprintf("Baselid %q[1] %d", b.ID, lidA))
	l.StartManager()
}
