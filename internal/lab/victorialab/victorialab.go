// Package victorialab runs a private VictoriaMetrics on loopback, as a real receiver of OpenTSDB puts.
package victorialab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ibprof/ibprof/internal/lab"
)

// Server is a VictoriaMetrics that lasts as long as the test.
type Server struct {
	PutAddr string // HOST:PORT for puts, both telnet and HTTP
	web     string
}

// Series is one stored series.
type Series struct {
	Labels     map[string]string `json:"metric"` // the name is under "__name__"
	Values     []float64         `json:"values"`
	Timestamps []int64           `json:"timestamps"` // in milliseconds
}

// Start returns once the server takes puts. It keeps records of any age.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{PutAddr: fmt.Sprintf("127.0.0.1:%d", lab.FreePort(t)), web: fmt.Sprintf("127.0.0.1:%d", lab.FreePort(t))}
	cmd := exec.Command(lab.Program(t, "victoria-metrics"), "-storageDataPath="+t.TempDir(), "-retentionPeriod=50y",
		"-httpListenAddr="+s.web, "-opentsdbListenAddr="+s.PutAddr, "-opentsdbTrimTimestamp=1ms", "-memory.allowedBytes=128MB")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have failed by itself, which the test has then seen
		_ = cmd.Wait()
	})
	for _, addr := range []string{s.PutAddr, s.web} {
		lab.Eventually(t, "VictoriaMetrics to listen on "+addr, func() bool {
			conn, err := net.Dial("tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
	return s
}

// Export returns the series that a selector such as `{target="OST0000"}`
// matches. A put takes a moment to show, so poll it.
func (s *Server) Export(t testing.TB, selector string) []Series {
	t.Helper()
	s.get(t, "/internal/force_flush")
	return s.get(t, "/api/v1/export?start=0&match[]="+url.QueryEscape(selector))
}

func (s *Server) get(t testing.TB, path string) []Series {
	t.Helper()
	resp, err := http.Get("http://" + s.web + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("VictoriaMetrics answered %s with %s", path, resp.Status)
	}
	var all []Series
	for lines := json.NewDecoder(resp.Body); lines.More(); {
		var one Series
		if err := lines.Decode(&one); err != nil {
			t.Fatal(err)
		}
		all = append(all, one)
	}
	return all
}
