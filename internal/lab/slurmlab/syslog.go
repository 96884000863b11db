package slurmlab

import (
	"net"
	"os"
	"slices"
	"strings"
	"sync"
)

// syslog keeps what is sent to the machines' /dev/log.
type syslog struct {
	conn  net.PacketConn
	mu    sync.Mutex
	lines []string
}

func listenSyslog(path string) (*syslog, error) {
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		return nil, err
	}
	s := &syslog{conn: conn}
	go s.receive()
	return s, os.Chmod(path, 0o666)
}

func (s *syslog) receive() {
	buf := make([]byte, 1<<16)
	for {
		n, _, err := s.conn.ReadFrom(buf)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.lines = append(s.lines, strings.TrimSpace(string(buf[:n])))
		s.mu.Unlock()
	}
}

func (s *syslog) messages() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}
