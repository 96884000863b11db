package exporter

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ibprof/ibprof/internal/exporter/metric"
	"github.com/ibprof/ibprof/internal/lab/promlab"
)

// counting is a view that shows how often it was called. In a synctest bubble
// its delay takes no real time.
type counting struct {
	name   string
	delay  time.Duration
	calls  atomic.Int64
	broken atomic.Bool
}

func (c *counting) collector(refresh time.Duration) Collector {
	return Collector{Name: c.name, Refresh: refresh, View: func(_ context.Context, page *metric.Page) error {
		n := c.calls.Add(1)
		time.Sleep(c.delay)
		if c.broken.Load() {
			return errors.New("it broke")
		}
		page.Gauge(c.name, "Calls.").Int(metric.With(), n)
		return nil
	}}
}

func gather(t *testing.T, e *Exporter) promlab.Series {
	t.Helper()
	page, _ := e.Gather(t.Context())
	return promlab.Read(t, page)
}

func success(name string) string { return `ibprof_collector_success{collector="` + name + `"}` }

func TestManyScrapesCauseOneQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New(t.Context(), Options{}, (&counting{name: "a", delay: 2 * time.Second}).collector(0))
		var scrapes sync.WaitGroup
		for range 50 {
			scrapes.Go(func() {
				gather(t, e).Expect(t, promlab.Series{"a": 1, `ibprof_collector_duration_seconds{collector="a"}`: 2})
			})
		}
		scrapes.Wait()
		gather(t, e).Expect(t, promlab.Series{"a": 2})
	})
}

func TestFailureDropsStaleSeriesAndSparesOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		a, b := &counting{name: "a"}, &counting{name: "b"}
		e := New(t.Context(), Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, a.collector(time.Minute), b.collector(0))
		gather(t, e)
		a.broken.Store(true)
		time.Sleep(59 * time.Second)
		gather(t, e).Expect(t, promlab.Series{"a": 1, "b": 2, success("a"): 1})
		for range 2 {
			time.Sleep(retryAfter)
			got := gather(t, e)
			got.Expect(t, promlab.Series{success("a"): 0, success("b"): 1})
			if _, stale := got["a"]; stale {
				t.Error("a failed collector's series stayed")
			}
		}
		a.broken.Store(false)
		time.Sleep(retryAfter)
		gather(t, e).Expect(t, promlab.Series{"a": 4, success("a"): 1})
		if strings.Count(log.String(), "it broke") != 1 || !strings.Contains(log.String(), "works again") {
			t.Errorf("want one line for the failure and one for its end:\n%s", &log)
		}
	})
}

func TestHungViewIsNotCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := &counting{name: "hung", delay: time.Hour}
		e := New(t.Context(), Options{}, hung.collector(0), (&counting{name: "b"}).collector(0))
		for i := range 3 {
			gather(t, e).Expect(t, promlab.Series{success("hung"): 0, "b": float64(i + 1)})
		}
		if n := hung.calls.Load(); n != 1 {
			t.Errorf("the view was called %d times, want once", n)
		}
		time.Sleep(time.Hour)
		gather(t, e)
		if n := hung.calls.Load(); n != 2 {
			t.Errorf("after its return the view was called %d times in all, want twice", n)
		}
		time.Sleep(time.Hour)
	})
}

func TestPanicFailsOneCollector(t *testing.T) {
	e := New(t.Context(), Options{}, Collector{Name: "bad", View: func(context.Context, *metric.Page) error { panic("oops") }})
	if _, err := e.Gather(t.Context()); err == nil || !strings.Contains(err.Error(), "oops") {
		t.Errorf("got %v", err)
	}
}

func TestScrapeIsAnsweredBeforePrometheusGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New(t.Context(), Options{}, (&counting{name: "slow", delay: 15 * time.Second}).collector(0), (&counting{name: "b"}).collector(0))
		request, answer := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", "10")
		e.ServeHTTP(answer, request)
		promlab.Parse(t, answer.Body.String()).Expect(t, promlab.Series{success("slow"): 0, "b": 1})
		gather(t, e).Expect(t, promlab.Series{"slow": 1}) // the query went on
	})
}

func TestViewRunsAheadOfScrapes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New(t.Context(), Options{}, (&counting{name: "a", delay: 20 * time.Second}).collector(time.Minute))
		e.keepFresh(t.Context(), e.states[0])
		time.Sleep(130 * time.Second) // the third run is under way
		start := time.Now()
		gather(t, e).Expect(t, promlab.Series{"a": 2})
		if waited := time.Since(start); waited != 0 {
			t.Errorf("the scrape waited %v", waited)
		}
		time.Sleep(20 * time.Second)
	})
}
