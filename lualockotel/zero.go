package lualockotel

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
)

// A series exists only once something has been added to it. If that is the first loss, the series begins at 1, and
// a query for its increase finds none. So this file adds 0 to each counter beforehand.

// renewalOutcomes are the outcomes of a failed renewal. Most are lost, unavailable or error.
// The rest are here because a failure can wrap an error of the user's dialer or credentials.
var renewalOutcomes = []string{"lost", "unavailable", "timeout", "canceled", "closed", "invalid", "error"}

// startCounters starts the counters that have no class. It also starts all counters again at the meter's first collection.
//
// The second start is for the global provider, which drops all measurements until the program sets a real provider.
// It does keep callbacks, so the first call of ours shows that the real provider is there.
func (o *observer) startCounters(meter metric.Meter) error {
	if o.class == nil {
		o.startClass("")
	}
	// A callback must name an instrument. This one observes nothing, so it makes no series.
	gauge, err := waitingGauge(meter)
	if err != nil {
		return err
	}
	collected, markCollected := context.WithCancel(context.Background())
	registration, err := meter.RegisterCallback(func(context.Context, metric.Observer) error {
		for class := range o.started.Range {
			o.addZeros(class.(string))
		}
		markCollected()
		return nil
	}, gauge)
	if err != nil {
		markCollected()
		return err
	}
	// The SDK holds a lock while it collects, so the callback cannot unregister itself.
	context.AfterFunc(collected, func() { unregister(registration) })
	return nil
}

// startClass starts a class's counters. After the first time it costs one look-up.
func (o *observer) startClass(class string) {
	if _, known := o.started.LoadOrStore(class, nil); !known {
		o.addZeros(class)
	}
}

func (o *observer) addZeros(class string) {
	ctx := context.Background()
	o.losses.Add(ctx, 0, metric.WithAttributes(o.classAttributes(class)...))
	for _, outcome := range renewalOutcomes {
		o.failedRenewals.Add(ctx, 0, metric.WithAttributes(append(o.classAttributes(class), outcomeKey.String(outcome))...))
	}
}

func unregister(registration metric.Registration) {
	if err := registration.Unregister(); err != nil {
		otel.Handle(err)
	}
}
