//go:build lab

package lustre_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ibprof/ibprof/internal/lab"
	"github.com/ibprof/ibprof/internal/lab/rabbitlab"
	"github.com/ibprof/ibprof/internal/lab/victorialab"
	"github.com/ibprof/ibprof/lustre"
)

const exchange = "metrics"

// publish plays the site's plugin.
func publish(t *testing.T, ch *amqp.Channel, from, to int) {
	for i := from; i < to; i++ {
		body := fmt.Sprintf(`{"category": "fs_stats", "host": "n4", "mount": "", "unit": "Bytes/sec", "timestamp": "%s+0000", "metric": "write", "identifier": "OST0001", "system": "snx1", "value": %d}`,
			time.Unix(epoch+int64(i), 0).UTC().Format("2006-01-02T15:04:05"), i)
		must(t, ch.PublishWithContext(t.Context(), exchange, "lustre.fs", false, false, amqp.Publishing{Body: []byte(body)}))
	}
}

// siteQueue plays the site's own consumer.
func siteQueue(t *testing.T, ch *amqp.Channel) <-chan amqp.Delivery {
	q, err := ch.QueueDeclare("", false, true, true, false, nil)
	must(t, err)
	must(t, ch.QueueBind(q.Name, "lustre.*", exchange, false, nil))
	deliveries, err := ch.Consume(q.Name, "", true, true, false, false, nil)
	must(t, err)
	return deliveries
}

func receive(t *testing.T, deliveries <-chan amqp.Delivery) (body []byte) {
	t.Helper()
	select {
	case d := <-deliveries:
		return d.Body
	case <-time.After(2 * time.Minute):
		t.Fatal("the site's consumer lacks a message")
		return nil
	}
}

func (r *run) subscribed(times int) *run {
	r.t.Helper()
	r.until("a subscription", func() bool { return strings.Count(r.log.String(), "subscribed to") >= times })
	return r
}

func TestRabbitMQ(t *testing.T) {
	b := rabbitlab.Start(t)
	plain := lustre.RabbitMQ{URL: b.URL, PasswordFile: b.PasswordFile, Exchange: exchange}
	secure := lustre.RabbitMQ{URL: b.TLSURL, PasswordFile: b.PasswordFile, Exchange: exchange, CAFile: b.CAFile}
	b.Exchange(t, exchange)

	t.Run("refusals", func(t *testing.T) {
		wrong, missing, untrusted := plain, plain, secure
		wrong.PasswordFile, missing.Exchange, untrusted.CAFile = save(t, password), "none", ""
		fails(t, start(t, wrong).end().err, "check the user, the password")
		fails(t, start(t, missing).end().err, "name the exchange")
		fails(t, start(t, untrusted).end().err, "name the site's CA file")
	})
	t.Run("a stalled ibprof costs the site nothing", func(t *testing.T) { testStall(t, b, plain) })
	t.Run("forwarding with the plugin's settings", func(t *testing.T) { testForwardToRabbit(t, b) })
	t.Run("a restart in mid-stream", func(t *testing.T) { testRestart(t, b, plain, secure) })
}

func testStall(t *testing.T, b *rabbitlab.Broker, source lustre.RabbitMQ) {
	const sent = 3000
	ch := b.Exchange(t, exchange)
	site := siteQueue(t, ch)
	source.QueueLength = 100
	r := start(t, source).subscribed(1)
	r.mu.Lock() // blocks the consumer
	publish(t, ch, 0, sent)
	for range sent {
		receive(t, site)
	}
	queues := b.Ctl(t, "list_queues", "exclusive", "auto_delete", "durable", "messages_ready")
	r.mu.Unlock()
	if !strings.Contains(queues, "true\ttrue\tfalse\t100\n") {
		t.Errorf("no private queue of 100 messages:\n%s", queues)
	}
	r.until("the newest record", func() bool { return len(r.records) > 0 && r.records[len(r.records)-1] == written(sent-1) })
	must(t, r.stop().err)
	if n := len(r.records); n > 1000 {
		t.Errorf("%d records were held for a stalled consumer", n)
	}
	lab.Eventually(t, "only the site's queue to be left", func() bool { return strings.Count(b.Ctl(t, "list_queues", "name"), "amq.gen") == 1 })
}

func testForwardToRabbit(t *testing.T, b *rabbitlab.Broker) {
	settings, err := lustre.ReadPluginSettings(save(t, fmt.Sprintf(
		`{"mqhostname": "127.0.0.1", "mqport": %d, "login": %q, "mqpassword": %q, "exchange": %q, "routingkey": "lustre.fs", "mount": "scratch1"}`,
		b.Port, rabbitlab.User, b.Password, exchange)))
	must(t, err)
	site := siteQueue(t, b.Exchange(t, exchange))
	r := start(t, settings.RabbitMQ).subscribed(1)
	_, err = lustre.Forward(t.Context(), nil, text(puts(0, 2000)), settings.RabbitMQ)
	must(t, err)
	var first map[string]any
	must(t, json.Unmarshal(receive(t, site), &first))
	equal(t, map[string]any{
		"category": "fs_stats", "host": "n4", "mount": "scratch1", "unit": "Bytes/sec", "timestamp": "2023-11-14T22:20:00+0000",
		"metric": "write", "identifier": "OST0001", "system": "snx1", "value": 0.0,
	}, first)
	equal(t, lustre.Tally{Records: 2000}, r.await(2000).stop().tally)
}

func testRestart(t *testing.T, b *rabbitlab.Broker, sources ...lustre.RabbitMQ) {
	var runs []*run
	for _, source := range sources {
		runs = append(runs, start(t, source).subscribed(1))
	}
	// A forwarder lives through the restart too.
	l := listen(t)
	ctx, stopForwarding := context.WithCancel(t.Context())
	forwarded := make(chan error, 1)
	go func() {
		_, err := lustre.Forward(ctx, nil, l, sources[0])
		forwarded <- err
	}()
	sender := dial(t, l)
	fmt.Fprint(sender, puts(0, 100))
	for _, r := range runs {
		r.await(100)
	}
	killed := time.Now()
	b.Kill()
	b.Resume(t)
	for _, r := range runs {
		r.subscribed(2)
	}
	fmt.Fprint(sender, puts(100, 200))
	for _, r := range runs {
		r.until("the last record", func() bool { return r.records[len(r.records)-1] == written(199) })
		must(t, r.stop().err)
		// A batch whose confirmation died with the broker is sent again.
		seen, gaps := map[lustre.Record]bool{}, []lustre.Record{}
		for _, record := range r.records {
			if seen[record] = true; record.IsGap() {
				gaps = append(gaps, record)
			}
		}
		for i := range 200 {
			if !seen[written(i)] {
				t.Fatalf("record %d is missing", i)
			}
		}
		if len(gaps) != 1 || gaps[0].Time.After(killed) || gaps[0].Value < killed.Sub(gaps[0].Time).Seconds() || strings.Contains(r.log.String(), b.Password) {
			t.Errorf("gaps %+v around %s\n%s", gaps, killed, r.log.String())
		}
	}
	stopForwarding()
	must(t, <-forwarded)
}

func TestVictoriaMetricsTakesWhatIsForwarded(t *testing.T) {
	server := victorialab.Start(t)
	for _, scheme := range []string{"http", "telnet"} {
		input := strings.ReplaceAll(puts(0, 1500), "snx1", scheme)
		_, err := lustre.Forward(t.Context(), nil, text(input), lustre.OpenTSDB{URL: scheme + "://" + server.PutAddr})
		must(t, err)
		var stored []victorialab.Series
		lab.Eventually(t, "the points to be stored", func() bool {
			stored = server.Export(t, fmt.Sprintf("{filesystem_name=%q}", scheme))
			return len(stored) == 1 && len(stored[0].Values) >= 1500
		})
		equal(t, map[string]string{
			"__name__": "write", "category": "fs_stats", "host": "n4", "target": "OST0001", "target_type": "OST",
			"filesystem_name": scheme, "filesystem_type": "lustre", "unit": "Bytes/sec",
		}, stored[0].Labels)
		for i, v := range stored[0].Values {
			if v != float64(i) || stored[0].Timestamps[i] != (epoch+int64(i))*1000 {
				t.Fatalf("%s: point %d is %v at %d", scheme, i, v, stored[0].Timestamps[i])
			}
		}
	}
}
