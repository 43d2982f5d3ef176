package lualockotel_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	api "go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualockotel"
	"github.com/lualock/lualock/lualocktest"
)

func gauges(waiting, unreachable int64) map[string]int64 {
	return map[string]int64{"waiting ": waiting, "unreachable ": unreachable}
}

// withWaiters returns a client that has n calls waiting, until the test ends.
func withWaiters(t *testing.T, n int) *lualock.Client {
	t.Helper()
	client := lualocktest.NewServer(t).Client()
	l, err := client.Acquire(context.Background(), "job")
	ok(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, n)
	for range n {
		go func() {
			_, err := client.Acquire(ctx, "job")
			ended <- err
		}()
	}
	t.Cleanup(func() {
		cancel()
		for range n {
			if err := <-ended; !errors.Is(err, context.Canceled) {
				t.Errorf("a wait ended with %v", err)
			}
		}
		ok(t, l.Release())
	})
	for deadline := time.Now().Add(20 * time.Second); client.Stats().Waiting != n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d calls wait, want %d", client.Stats().Waiting, n)
		}
	}
	return client
}

// cutOff returns a client that has failed to reach its server.
func cutOff(t *testing.T) (*lualock.Client, *lualocktest.Server) {
	t.Helper()
	server := lualocktest.NewServer(t)
	client := server.Client()
	server.SetDown(true)
	if err := client.Ping(context.Background()); !errors.Is(err, lualock.ErrUnavailable) {
		t.Fatalf("got %v, want ErrUnavailable", err)
	}
	return client, server
}

func TestClientsOnOneProviderAddUpUntilEachIsStopped(t *testing.T) {
	reader, option := meters()
	firstDown, _ := cutOff(t)
	secondDown, _ := cutOff(t)
	var stops []func()
	for _, client := range []*lualock.Client{withWaiters(t, 1), firstDown, withWaiters(t, 2), secondDown} {
		stops = append(stops, lualockotel.Observe(client, option))
	}
	for i, want := range []map[string]int64{gauges(3, 2), gauges(2, 2), gauges(2, 1), gauges(0, 1)} {
		reports(t, reader, want)
		stops[i]()
		stops[i]()
	}
	reports(t, reader, nil)
}

func TestProvidersDoNotSeeEachOthersClients(t *testing.T) {
	first, toFirst := meters()
	second, toSecond := meters()
	defer lualockotel.Observe(withWaiters(t, 1), toFirst)()
	defer lualockotel.Observe(withWaiters(t, 2), toSecond)()
	reports(t, first, gauges(1, 0))
	reports(t, second, gauges(2, 0))
}

func TestAClientThatIsObservedTwiceCountsOnce(t *testing.T) {
	reader, option := meters()
	client := withWaiters(t, 1)
	defer lualockotel.Observe(client, option)()
	stop := lualockotel.Observe(client, option)
	reports(t, reader, gauges(1, 0))
	stop()
	reports(t, reader, gauges(1, 0))
}

func TestAnIdleClientStaysUnreachableUntilAPing(t *testing.T) {
	reader, option := meters()
	client, server := cutOff(t)
	defer lualockotel.Observe(client, option)()
	server.SetDown(false)
	reports(t, reader, gauges(0, 1))
	ok(t, client.Ping(context.Background()))
	reports(t, reader, gauges(0, 0))
}

func TestClientsAddUpOnAGlobalProviderThatIsSetLater(t *testing.T) {
	inOwnProcess(t, func() {
		reader := metric.NewManualReader()
		provider := metric.NewMeterProvider(metric.WithReader(reader))
		lualockotel.Observe(withWaiters(t, 8))() // stopped before the provider is set
		stopEarly := lualockotel.Observe(withWaiters(t, 1))
		defer lualockotel.Observe(withWaiters(t, 2), lualockotel.WithMeterProvider(provider))()
		reports(t, reader, gauges(2, 0))
		otel.SetMeterProvider(provider)
		reports(t, reader, gauges(3, 0))
		defer lualockotel.Observe(withWaiters(t, 4))()
		reports(t, reader, gauges(7, 0))
		stopEarly()
		reports(t, reader, gauges(6, 0))
	})
}

// wrapped is a provider that == would panic on.
type wrapped struct {
	api.MeterProvider
	_ []int
}

func TestClientsAddUpOnAProviderThatCannotBeCompared(t *testing.T) {
	reader := metric.NewManualReader()
	option := lualockotel.WithMeterProvider(wrapped{MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))})
	defer lualockotel.Observe(withWaiters(t, 1), option)()
	defer lualockotel.Observe(withWaiters(t, 2), option)()
	reports(t, reader, gauges(3, 0))
}

var errRefused = errors.New("no callbacks here")

type refusingProvider struct{ noop.MeterProvider }

func (refusingProvider) Meter(string, ...api.MeterOption) api.Meter { return refusingMeter{} }

type refusingMeter struct{ noop.Meter }

func (refusingMeter) RegisterCallback(api.Callback, ...api.Observable) (api.Registration, error) {
	return nil, errRefused
}

func TestAFailureToRegisterGoesToTheErrorHandler(t *testing.T) {
	inOwnProcess(t, func() {
		var handled []error
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { handled = append(handled, err) }))
		option := lualockotel.WithMeterProvider(refusingProvider{})
		client := lualocktest.NewServer(t).Client(lualockotel.WithTelemetry(option))
		lualockotel.Observe(client, option)()
		if len(handled) != 2 || !errors.Is(handled[0], errRefused) || !errors.Is(handled[1], errRefused) {
			t.Errorf("the handler got %v, want one refusal from WithTelemetry and one from Observe", handled)
		}
	})
}
