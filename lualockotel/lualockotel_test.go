package lualockotel_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualockotel"
	"github.com/lualock/lualock/lualocktest"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// everyEnding releases, detaches and loses a lock, and fails to get one.
func everyEnding(ctx context.Context, t *testing.T, opts ...lualockotel.Option) (events []lualock.Event) {
	t.Helper()
	server := lualocktest.NewServer(t)
	client := server.Client(lualockotel.WithTelemetry(opts...), lualock.WithDefaults(lualock.WithTTL(time.Hour)),
		lualock.WithObserver(func(_ context.Context, e lualock.Event) {
			if e.Kind != lualock.EventRenew || e.Err != nil {
				events = append(events, e)
			}
		}))
	acquire := func(name string) *lualock.Lock {
		l, err := client.Acquire(ctx, name)
		ok(t, err)
		return l
	}
	released := acquire("job:\xff")
	if _, err := client.TryAcquire(ctx, released.Name()); !errors.Is(err, lualock.ErrHeld) {
		t.Fatalf("got %v, want ErrHeld", err)
	}
	ok(t, released.Extend(ctx, time.Hour))
	ok(t, released.Release())
	_, err := acquire("job:2").Detach(ctx, time.Hour)
	ok(t, err)
	lost := acquire("job:3")
	server.Lose("job:3")
	if err := lost.Extend(ctx, time.Hour); !errors.Is(err, lualock.ErrLost) {
		t.Fatalf("got %v, want ErrLost", err)
	}
	_ = lost.Release()
	ok(t, client.Close()) // delivers the events
	return events
}

// collect returns each series' value or count, and each histogram's seconds.
func collect(t *testing.T, reader metric.Reader) (series map[string]int64, seconds map[string]float64) {
	t.Helper()
	var data metricdata.ResourceMetrics
	ok(t, reader.Collect(context.Background(), &data))
	series, seconds = map[string]int64{}, map[string]float64{}
	key := func(name string, attrs attribute.Set) string {
		return strings.ReplaceAll(name+" "+attrs.Encoded(attribute.DefaultEncoder()), "lualock.", "")
	}
	if len(data.ScopeMetrics) == 0 {
		return series, seconds
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch points := m.Data.(type) {
		case metricdata.Gauge[int64]:
			for _, p := range points.DataPoints {
				series[key(m.Name, p.Attributes)] = p.Value
			}
		case metricdata.Sum[int64]:
			for _, p := range points.DataPoints {
				series[key(m.Name, p.Attributes)] = p.Value
			}
		case metricdata.Histogram[float64]:
			for _, p := range points.DataPoints {
				series[key(m.Name, p.Attributes)] = int64(p.Count)
				seconds[key(m.Name, p.Attributes)] = p.Sum
			}
		}
	}
	return series, seconds
}

func meters() (metric.Reader, lualockotel.Option) {
	reader := metric.NewManualReader()
	return reader, lualockotel.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
}

func TestMetricsCountEveryEndingAndNameNoLock(t *testing.T) {
	reader, option := meters()
	events := everyEnding(context.Background(), t, option)
	got, seconds := collect(t, reader)
	want := join(zeros(""), map[string]int64{
		"wait.duration outcome=acquired": 3, "wait.duration outcome=held": 1,
		"hold.duration outcome=released": 1, "hold.duration outcome=detached": 1, "hold.duration outcome=lost": 1,
		"held ": 0, "losses ": 1, "renewal.failures outcome=lost": 1,
	})
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if seconds["wait.duration outcome=held"] != events[1].Duration.Seconds() ||
		seconds["hold.duration outcome=released"] != events[2].Duration.Seconds() {
		t.Errorf("the times %v are not those of %v", seconds, events)
	}
}

func TestAClassHasItsHeldLocksCountedAndItsCountersAtZero(t *testing.T) {
	reader, option := meters()
	seen := make(chan struct{}, 16)
	client := lualocktest.NewServer(t).Client(
		lualockotel.WithTelemetry(option, lualockotel.WithClass(func(name string) string { return name[:3] })),
		lualock.WithObserver(func(context.Context, lualock.Event) { seen <- struct{}{} }))
	for _, name := range []string{"job:1", "job:2", "doc:1"} {
		l, err := client.Acquire(context.Background(), name)
		ok(t, err)
		defer func() { ok(t, l.Release()) }()
		<-seen
	}
	want := join(zeros("job"), zeros("doc"), map[string]int64{
		"held class=job": 2, "wait.duration class=job,outcome=acquired": 2,
		"held class=doc": 1, "wait.duration class=doc,outcome=acquired": 1,
	})
	if got, _ := collect(t, reader); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSpansLieUnderTheCallersWithTheirTrueTimes(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracers := trace.NewTracerProvider(trace.WithSpanProcessor(recorder))
	ctx, caller := tracers.Tracer("test").Start(context.Background(), "request")
	events := everyEnding(ctx, t, lualockotel.WithTracerProvider(tracers))

	var got []string
	for i, span := range recorder.Ended() {
		e := events[i]
		if !span.Parent().Equal(caller.SpanContext()) || !span.StartTime().Equal(e.Start) || !span.EndTime().Equal(e.Start.Add(e.Duration)) {
			t.Errorf("%s has the wrong parent or times", span.Name())
		}
		line := span.Name()
		for _, attr := range span.Attributes() {
			line += " " + attr.Value.AsString()
		}
		if span.Status().Code == codes.Error {
			line += " (error)"
		}
		got = append(got, line)
	}
	slices.Sort(got)
	want := []string{
		"lualock acquire acquired job:2", "lualock acquire acquired job:3", "lualock acquire acquired job:\uFFFD",
		"lualock acquire held job:\uFFFD", "lualock hold detached job:2", "lualock hold lost job:3 (error)",
		"lualock hold released job:\uFFFD", "lualock renew lost job:3 (error)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
