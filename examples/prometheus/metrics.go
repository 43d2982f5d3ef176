// Package metrics shows how to serve a lualock client's metrics to Prometheus.
// Its tests run the alert rules of the manual on what it serves.
package metrics

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualockotel"
)

// Open returns a client whose metrics mux serves at /metrics. Call shutdown in place of the client's Close.
func Open(url string, mux *http.ServeMux, opts ...lualock.ClientOption) (client *lualock.Client, shutdown func() error, err error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry),
		// Without this, Prometheus 3 gets names with dots, such as lualock.losses_total, and no alert rule matches.
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
	if err != nil {
		return nil, nil, err
	}
	provider := metric.NewMeterProvider(metric.WithReader(exporter))
	meters := lualockotel.WithMeterProvider(provider)

	client, err = lualock.Open(url, append([]lualock.ClientOption{lualockotel.WithTelemetry(meters)}, opts...)...)
	if err != nil {
		return nil, nil, errors.Join(err, provider.Shutdown(context.Background()))
	}
	stop := lualockotel.Observe(client, meters)
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	return client, func() error {
		stop()
		return errors.Join(client.Close(), provider.Shutdown(context.Background()))
	}, nil
}
