// Package lualockotel reports what a [lualock.Client] does as OpenTelemetry
// metrics and spans.
//
//	client, err := lualock.Open(url, lualockotel.WithTelemetry())
//	...
//	stop := lualockotel.Observe(client)
//	defer stop()
//
// Close the client before you shut the providers down, so that its last events
// are exported.
//
// # Metrics
//
//	lualock.wait.duration    histogram, s     each wait or Resume
//	lualock.hold.duration    histogram, s     each hold, once it has ended
//	lualock.held             up-down counter  holds that have not ended
//	lualock.losses           counter          holds that ended with ErrLost
//	lualock.renewal.failures counter          renewals and Extends that failed
//	lualock.waiting          gauge            calls that wait for a lock now
//	lualock.unreachable      gauge            clients that cannot reach their server
//
// The gauges come from [Observe], and the rest from [WithTelemetry].
//
// The histograms and lualock.renewal.failures have the attribute
// lualock.outcome. It is acquired, released, detached or lost, or else the kind
// of failure: held, unavailable, timeout, canceled, closed, invalid or error.
// No metric carries a lock's name, token or error text; see [WithClass].
//
// The two counters start at zero, so that an alert on their increase sees the
// first loss or failure. With [WithClass], a class's counters start when its
// first lock is acquired. docs/metrics.md has alert rules for Prometheus.
//
// # Spans
//
// The spans "lualock acquire", "lualock hold" and, for a failure only, "lualock
// renew" are children of the span that was current when the lock was asked for.
// They carry lualock.name and lualock.outcome. Each is made once it is over,
// with its true times, so work under a lock is the hold's sibling, not its
// child. A lock that is held by another, or a caller that cancels, is no error.
package lualockotel

import (
	"context"
	"errors"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"

	"github.com/lualock/lualock"
)

const (
	scope      = "github.com/lualock/lualock/lualockotel"
	outcomeKey = attribute.Key("lualock.outcome")
)

// Option configures [WithTelemetry] or [Observe]. A nil value leaves the default in place.
type Option struct {
	meters  metric.MeterProvider
	tracers trace.TracerProvider
	class   func(name string) string
}

// WithMeterProvider sends the metrics to p. The default is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option { return Option{meters: p} }

// WithTracerProvider sends the spans to p. The default is the global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return Option{tracers: p} }

// WithClass adds the attribute lualock.class, with the value class(name), to
// every metric and span of [WithTelemetry]. Each value makes its own series, so
// class must return only a few, and always the same one for a name. Clients that
// share it may call it concurrently.
func WithClass(class func(name string) string) Option { return Option{class: class} }

// merge returns the last value of each option, or else its default.
func merge(opts []Option) Option {
	all := Option{meters: otel.GetMeterProvider(), tracers: otel.GetTracerProvider()}
	for _, opt := range opts {
		if opt.meters != nil {
			all.meters = opt.meters
		}
		if opt.tracers != nil {
			all.tracers = opt.tracers
		}
		if opt.class != nil {
			all.class = opt.class
		}
	}
	return all
}

// WithTelemetry returns the option that makes a client report. Several clients
// may share it. If an instrument cannot be made, the error goes to [otel.Handle],
// and the locks work as before.
func WithTelemetry(opts ...Option) lualock.ClientOption {
	all := merge(opts)
	o := &observer{class: all.class, tracer: all.tracers.Tracer(scope)}
	meter := all.meters.Meter(scope)
	if err := o.makeInstruments(meter); err != nil {
		otel.Handle(err)
		_ = o.makeInstruments(noop.Meter{}) // cannot fail
	} else if err := o.startCounters(meter); err != nil {
		otel.Handle(err)
	}
	return lualock.WithObserver(o.observe)
}

// observer does not change once it is made, except for started.
type observer struct {
	class                  func(name string) string
	tracer                 trace.Tracer
	waits, holds           metric.Float64Histogram
	held                   metric.Int64UpDownCounter
	losses, failedRenewals metric.Int64Counter
	// started has a key for each class whose counters exist. See zero.go.
	started sync.Map
}

func (o *observer) makeInstruments(m metric.Meter) error {
	// The SDK's own buckets are meant for milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(.0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 30, 60, 300, 1800, 3600)
	var errs [5]error
	o.waits, errs[0] = m.Float64Histogram("lualock.wait.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("How long callers waited for a lock."))
	o.holds, errs[1] = m.Float64Histogram("lualock.hold.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("How long locks were held."))
	o.held, errs[2] = m.Int64UpDownCounter("lualock.held", metric.WithUnit("{lock}"),
		metric.WithDescription("Locks that are held now."))
	o.losses, errs[3] = m.Int64Counter("lualock.losses", metric.WithUnit("{lock}"),
		metric.WithDescription("Locks that were lost before their release."))
	o.failedRenewals, errs[4] = m.Int64Counter("lualock.renewal.failures", metric.WithUnit("{renewal}"),
		metric.WithDescription("Renewals and extensions that failed."))
	return errors.Join(errs[:]...)
}

func (o *observer) observe(ctx context.Context, e lualock.Event) {
	if e.Kind == lualock.EventRenew && e.Err == nil {
		return
	}
	var class string
	if o.class != nil {
		class = text(o.class(e.Name))
	}
	attrs := o.classAttributes(class)
	byClass := metric.WithAttributes(attrs...)
	attrs = append(attrs, outcomeKey.String(outcome(e)))
	byOutcome := metric.WithAttributes(attrs...)

	switch e.Kind {
	case lualock.EventAcquire:
		o.waits.Record(ctx, e.Duration.Seconds(), byOutcome)
		if e.Err == nil {
			o.startClass(class)
			o.held.Add(ctx, 1, byClass)
		}
		o.span(ctx, "lualock acquire", e, attrs)
	case lualock.EventRenew:
		o.failedRenewals.Add(ctx, 1, byOutcome)
		o.span(ctx, "lualock renew", e, attrs)
	case lualock.EventLost:
		o.losses.Add(ctx, 1, byClass)
		fallthrough
	case lualock.EventRelease, lualock.EventDetach:
		o.holds.Record(ctx, e.Duration.Seconds(), byOutcome)
		o.held.Add(ctx, -1, byClass)
		o.span(ctx, "lualock hold", e, attrs)
	}
}

func (o *observer) classAttributes(class string) []attribute.KeyValue {
	if o.class == nil {
		return nil
	}
	return []attribute.KeyValue{attribute.String("lualock.class", class)}
}

func (o *observer) span(ctx context.Context, name string, e lualock.Event, attrs []attribute.KeyValue) {
	_, span := o.tracer.Start(ctx, name, trace.WithTimestamp(e.Start),
		trace.WithAttributes(attrs...), trace.WithAttributes(attribute.String("lualock.name", text(e.Name))))
	if how := outcome(e); e.Err != nil && how != "held" && how != "canceled" {
		span.SetStatus(codes.Error, text(e.Err.Error()))
	}
	span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
}

// text makes s valid UTF-8. Names are bytes, and one bad string would make an
// OTLP exporter drop its whole batch.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// outcome names how an event ended, in one of a few words. An error can match several cases, so their order
// matters. A wait that ran out is reported by what it waited for, "held" or "unavailable", and not as "timeout".
func outcome(e lualock.Event) string {
	switch {
	case e.Err == nil && e.Kind == lualock.EventAcquire:
		return "acquired"
	case e.Err == nil && e.Kind == lualock.EventDetach:
		return "detached"
	case e.Kind == lualock.EventLost, errors.Is(e.Err, lualock.ErrLost):
		return "lost"
	case e.Err == nil, errors.Is(e.Err, lualock.ErrReleased):
		return "released"
	case errors.Is(e.Err, context.Canceled):
		return "canceled"
	case errors.Is(e.Err, lualock.ErrHeld):
		return "held"
	case errors.Is(e.Err, lualock.ErrUnavailable):
		return "unavailable"
	case errors.Is(e.Err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(e.Err, lualock.ErrClosed):
		return "closed"
	case errors.Is(e.Err, lualock.ErrInvalid):
		return "invalid"
	}
	return "error"
}
