package lualockotel

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/lualock/lualock"
)

// Observe reports the client's [lualock.Stats] as the gauges lualock.waiting and
// lualock.unreachable, until stop is called. stop may be called more than once.
// Of the options, only [WithMeterProvider] has an effect.
//
// The clients that are observed on one provider add up, so lualock.unreachable is
// the number of them that cannot reach their server. An idle client keeps its last
// answer; [lualock.Client.Ping] gets a new one.
//
// If the gauges cannot be registered, the error goes to [otel.Handle], and the
// client is not reported.
func Observe(client *lualock.Client, opts ...Option) (stop func()) {
	provider := merge(opts).meters
	s := &source{client: client, provider: provider, firstMeter: provider.Meter(scope)}
	registration, err := s.register()
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	sources.Store(s, nil)
	return sync.OnceFunc(func() {
		unregister(registration)
		sources.Delete(s)
	})
}

// sources has a *source as a key for each Observe that has not been stopped. A gauge keeps only the last value that
// it is given. So each source reports the sum over all sources that share its meter, and not only its own client.
var sources sync.Map

// A source is one call of Observe. It does not change once it is made.
type source struct {
	client     *lualock.Client
	provider   metric.MeterProvider
	firstMeter metric.Meter // what provider returned when Observe was called
}

// The units are in braces, which Prometheus leaves out of a name. A unit of "1" would add _ratio.

func waitingGauge(m metric.Meter) (metric.Int64ObservableGauge, error) {
	return m.Int64ObservableGauge("lualock.waiting", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that wait for a lock now."))
}

func unreachableGauge(m metric.Meter) (metric.Int64ObservableGauge, error) {
	return m.Int64ObservableGauge("lualock.unreachable", metric.WithUnit("{client}"),
		metric.WithDescription("Clients whose latest attempt to reach their server failed."))
}

func (s *source) register() (metric.Registration, error) {
	waiting, waitingErr := waitingGauge(s.firstMeter)
	unreachable, unreachableErr := unreachableGauge(s.firstMeter)
	if err := errors.Join(waitingErr, unreachableErr); err != nil {
		return nil, err
	}
	return s.firstMeter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		calls, clients := s.totals()
		o.ObserveInt64(waiting, calls)
		o.ObserveInt64(unreachable, clients)
		return nil
	}, waiting, unreachable)
}

// totals adds up the clients that report to the same place as s. One that is observed twice counts once.
func (s *source) totals() (waiting, unreachable int64) {
	meter := s.meter()
	clients := map[*lualock.Client]bool{s.client: true}
	for key := range sources.Range {
		if other := key.(*source); same(other.provider, s.provider) || same(other.meter(), meter) {
			clients[other.client] = true
		}
	}
	for client := range clients {
		stats := client.Stats()
		waiting += int64(stats.Waiting)
		if stats.Unreachable {
			unreachable++
		}
	}
	return waiting, unreachable
}

// meter returns the meter that s reports to now. Until the program sets the global provider,
// that provider is a placeholder. Afterwards the placeholder returns the real provider's meter,
// which is how a client that was observed early is added to one that was observed late.
func (s *source) meter() metric.Meter {
	// While otel.SetMeterProvider runs, the placeholder is still the global provider. Its mutex is locked, and SetMeterProvider
	// may be waiting for the collection that has called us. So asking the placeholder for a meter could deadlock.
	if same(s.provider, otel.GetMeterProvider()) {
		return s.firstMeter
	}
	return s.provider.Meter(scope)
}

// same is ==, except that it does not panic on a type that cannot be compared.
func same(a, b any) bool { return reflect.ValueOf(a).Comparable() && a == b }
