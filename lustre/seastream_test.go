package lustre_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/lustre"
)

const (
	epoch    = 1_700_000_400
	password = "hunter2-xyzzy"
)

func put(i int) string {
	return fmt.Sprintf("put write %d %d category=fs_stats host=n4 target=OST0001 filesystem_name=snx1 unit=Bytes/sec\n", epoch+i, i)
}

func puts(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		text.WriteString(put(i))
	}
	return text.String()
}

func written(i int) lustre.Record {
	return lustre.Record{
		Time: time.Unix(epoch+int64(i), 0).UTC(), Stream: "fs_stats", Metric: "write", Value: float64(i), Unit: "Bytes/sec",
		Filesystem: "snx1", Target: "OST0001", TargetType: "OST", Host: "n4",
	}
}

func text(s string) lustre.File { return lustre.File{Name: "input", Reader: strings.NewReader(s)} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// fails checks that err names the cause, and not the password.
func fails(t testing.TB, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "xyzzy") {
		t.Errorf("got %v, want an error with %q and no password", err, cause)
	}
}

func save(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// run is a source being streamed, with its records and its log.
type run struct {
	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}
	tally  lustre.Tally
	err    error

	mu      sync.Mutex
	records []lustre.Record
	log     strings.Builder
}

func start(t testing.TB, src lustre.Source) *run {
	ctx, cancel := context.WithCancel(t.Context())
	r := &run{t: t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.tally, r.err = src.Stream(ctx, slog.New(slog.NewTextHandler(r, nil)), func(record lustre.Record) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.records = append(r.records, record)
			return nil
		})
	}()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *run) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *run) until(what string, done func() bool) {
	r.t.Helper()
	lab.Eventually(r.t, what, func() bool {
		ended := false
		select {
		case <-r.done:
			ended = true
		default:
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if ended && !done() {
			r.t.Fatalf("the source ended before %s: %v", what, r.err)
		}
		return done()
	})
}

func (r *run) await(n int) *run {
	r.t.Helper()
	r.until(fmt.Sprint(n, " records"), func() bool { return len(r.records) >= n })
	return r
}

func (r *run) end() *run {
	<-r.done
	return r
}

func (r *run) stop() *run {
	r.cancel()
	return r.end()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "Streaming fs_stats\n" + puts(1, 3)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, content := range []string{clean, wide, "\uFEFF" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean)} {
		r := start(t, text(content)).end()
		must(t, r.err)
		equal(t, []lustre.Record{written(1), written(2)}, r.records)
		equal(t, lustre.Tally{Records: 2}, r.tally)
	}
}

func TestBadRecordsAreCountedAndNamedOnce(t *testing.T) {
	r := start(t, text(put(1)+strings.Repeat("password is "+password+"\n", 3)+put(2))).end()
	must(t, r.err)
	if log := r.log.String(); r.tally.Skipped != 3 || len(r.records) != 2 || strings.Count(log, "\n") != 1 || !strings.Contains(log, "input:2") || strings.Contains(log, password) {
		t.Errorf("%+v\n%s", r.tally, log)
	}
	equal(t, 1, start(t, text(put(1)[20:]+put(2))).end().tally.Skipped)
	fails(t, start(t, text("a,b\n1,2\n")).end().err, "input holds no SeaStream records")
}

func TestStandardInputIsLiveAndCanBeStopped(t *testing.T) {
	in, w := io.Pipe()
	defer w.Close()
	r := start(t, lustre.File{Name: "stdin", Reader: in})
	fmt.Fprint(w, put(1))
	if err := r.await(1).stop().err; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFailingConsumerEndsEverySource(t *testing.T) {
	full := errors.New("disk full")
	l := listen(t)
	fmt.Fprint(dial(t, l), put(1))
	for _, src := range []lustre.Source{text(puts(1, 9)), l, lustre.Plugin{Command: []string{"sh", "-c", `printf "$0"; sleep 600`, put(1)}}} {
		if _, err := src.Stream(t.Context(), nil, func(lustre.Record) error { return full }); !errors.Is(err, full) {
			t.Errorf("%T: %v", src, err)
		}
	}
}

func TestAPluginThatFailsIsRestartedAndTheGapMarked(t *testing.T) {
	script := `echo Streaming fs_stats
if [ -e "$0" ]; then printf "$2"; sleep 600; fi
touch "$0"; printf "$1"; echo "socket.ConnectionError: admin:$3" >&2; exit 1`
	before := time.Now()
	r := start(t, lustre.Plugin{Command: []string{"sh", "-c", script, t.TempDir() + "/ran", put(1), put(2), password}}).await(3).stop()
	must(t, r.err)
	gap := r.records[1]
	equal(t, []lustre.Record{written(1), gap, written(2)}, r.records)
	equal(t, lustre.Tally{Records: 2}, r.tally)
	if log := r.log.String(); !gap.IsGap() || gap.Time.Before(before) || gap.Value <= 0 || !strings.Contains(log, "ConnectionError") || strings.Contains(log, password) {
		t.Errorf("%+v\n%s", gap, log)
	}
}

func TestPluginsThatNeverWork(t *testing.T) {
	fails(t, start(t, lustre.Plugin{Command: []string{"sh", "-c", "echo KeyError: " + password + " >&2; exit 3"}}).end().err, "exit status 3 (KeyError)")
	fails(t, start(t, lustre.Plugin{Command: []string{t.TempDir() + "/none"}}).end().err, "no such file")
}

func TestPluginSettings(t *testing.T) {
	s, err := lustre.ReadPluginSettings(save(t, "\uFEFF"+`{"hosts": ["https://appliance.invalid"], "port": 443, "user": "ro", "password": "`+password+`",
		"stream": "fs_stats", "plugin_mode": "xtest_formatter", "dbhost": "tsdb.invalid", "dbport": "4243", "mqhostname": "mq.invalid", "mqport": 5671,
		"exchange": "ha-metric", "routingkey": "lustre", "mqsystem": "snx1", "mount": "scratch1", "type": "lustre", "login": "site", "mqpassword": "`+password+`"}`))
	must(t, err)
	q := *s.RabbitMQ
	equal(t, []string{"fs_stats", "http://tsdb.invalid:4243", "amqps://site@mq.invalid:5671", "ha-metric", "lustre", "snx1", "scratch1"},
		[]string{s.Stream, s.OpenTSDB.URL, q.URL, q.Exchange, q.RoutingKey, q.System, q.Mount})
	var shown bytes.Buffer
	fmt.Fprintf(&shown, "%v %+v %#v", q, q, q)
	must(t, json.NewEncoder(&shown).Encode(s))
	slog.New(slog.NewTextHandler(&shown, nil)).Info("", "q", q)
	if strings.Contains(shown.String(), password) {
		t.Error(shown.String())
	}
	for content, cause := range map[string]string{
		"{\n\"password\": " + password + "}":         "line 2 is not valid JSON",
		`{"mqpassword": 1234}`:                       `"mqpassword" must be a string`,
		`{"dbhost": "h", "dbport": "xyzzy"}`:         `"dbport" must be a port`,
		`{"mqhostname": "u:` + password + `@host"}`:  `"mqhostname" must be a bare host`,
		`["` + password + `"]`:                       "one JSON object",
		`{"a":"` + strings.Repeat("x", 1<<20) + `"}`: "longer than the limit",
	} {
		_, err := lustre.ReadPluginSettings(save(t, content))
		fails(t, err, cause)
	}
}

func TestPasswordsInURLsAreRefusedUnseen(t *testing.T) {
	own := listen(t).Addr().String()
	for _, secret := range []string{password, password + "/x", "12#" + password, "%zz" + password} {
		fails(t, start(t, lustre.RabbitMQ{URL: "amqp://u:" + secret + "@" + own, Exchange: "e"}).end().err, "the URL of RabbitMQ")
		_, err := lustre.Forward(t.Context(), nil, text(""), lustre.OpenTSDB{URL: "http://u:" + secret + "@" + own})
		fails(t, err, "the URL of OpenTSDB")
	}
}

func listen(t testing.TB) *lustre.Listener {
	l, err := lustre.Listen("0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Fatalf("listening on %s", l.Addr())
	}
	return l
}

func dial(t testing.TB, l *lustre.Listener) net.Conn {
	conn, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestListenerTelnet(t *testing.T) {
	l := listen(t)
	r, conn := start(t, l), dial(t, l)
	dial(t, l) // an idle sender must not hold up the stop
	fmt.Fprint(conn, put(1), "put write soon 1 a=b\r\nversion\n", put(2), "put write 1700000400 12 target=OST00")
	replies := bufio.NewScanner(conn)
	for _, want := range []string{"put: illegal argument: the timestamp", "ibprof"} {
		if !replies.Scan() || !strings.HasPrefix(replies.Text(), want) {
			t.Errorf("got %q, want %q", replies.Text(), want)
		}
	}
	must(t, r.await(2).stop().err)
	equal(t, []lustre.Record{written(1), written(2)}, r.records)
}

func TestListenerHTTP(t *testing.T) {
	l := listen(t)
	r := start(t, l)
	const good, bad = `{"metric":"read","timestamp":1700000400,"value":1,"tags":{"a":"b"}}`, `{"metric":"read"}`
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	fmt.Fprint(z, good)
	must(t, z.Close())
	for _, c := range []struct{ path, body, encoding, want string }{
		{"/api/put", good, "", "204 "},
		{"/api/put?summary", "[" + good + "," + good + "]", "", `200 {"success":2,"failed":0}`},
		{"/api/put?details", "[" + good + "," + bad + "]", "", `400 {"success":1,"failed":1,"errors":[{"error":"the timestamp`},
		{"/api/put/", zipped.String(), "gzip", "204 "},
		{"/api/put", good, "gzip", "400 "},
		{"/api/query", good, "", "404 "},
	} {
		req, err := http.NewRequest(http.MethodPost, "http://"+l.Addr().String()+c.path, strings.NewReader(c.body))
		must(t, err)
		req.Header.Set("Content-Encoding", c.encoding)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		if got := fmt.Sprintf("%d %s", resp.StatusCode, body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
	conn := dial(t, l)
	fmt.Fprint(conn, "POST /api/put HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
	if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, "413") {
		t.Errorf("a huge body gets %q", status)
	}
	equal(t, []int64{5, 1}, []int64{r.stop().tally.Records, r.tally.Skipped})
}

func TestForwardingInBothProtocols(t *testing.T) {
	for _, scheme := range []string{"http://", "telnet://"} {
		l := listen(t)
		r := start(t, l)
		tally, err := lustre.Forward(t.Context(), nil, text(puts(0, 1200)), lustre.OpenTSDB{URL: scheme + l.Addr().String()})
		must(t, err)
		equal(t, lustre.Tally{Records: 1200}, tally)
		for i, got := range r.await(1200).stop().records {
			if got != written(i) {
				t.Fatalf("%s: record %d is %+v", scheme, i, got)
			}
		}
		if r.tally.Problems != nil {
			t.Error(r.tally.Problems)
		}
	}
}
