package lualockotel_test

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualockotel"
	"github.com/lualock/lualock/lualocktest"
)

// zeros returns the series of a class's counters at their start. The class "" is none.
func zeros(class string) map[string]int64 {
	losses, failures := "losses ", "renewal.failures "
	if class != "" {
		losses, failures = losses+"class="+class, failures+"class="+class+","
	}
	series := map[string]int64{losses: 0}
	for _, outcome := range strings.Fields("lost unavailable timeout canceled closed invalid error") {
		series[failures+"outcome="+outcome] = 0
	}
	return series
}

func join(parts ...map[string]int64) map[string]int64 {
	all := map[string]int64{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func reports(t *testing.T, reader metric.Reader, want map[string]int64) {
	t.Helper()
	if got, _ := collect(t, reader); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// inOwnProcess runs the test's body in a new process, because the global provider's
// placeholder can be replaced only once in each.
func inOwnProcess(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv("LUALOCK_TEST_ROLE") == t.Name() {
		body()
		return
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_ROLE="+t.Name())
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestCountersAreZeroBeforeAnyEvent(t *testing.T) {
	reader, option := meters()
	lualockotel.WithTelemetry(option)
	reports(t, reader, zeros(""))
	reports(t, reader, zeros("")) // the first collection is a special one
}

func TestAClassThatComesAfterTheFirstCollectionStartsAtZero(t *testing.T) {
	reader, option := meters()
	client := lualocktest.NewServer(t).Client(lualockotel.WithTelemetry(option, lualockotel.WithClass(strings.ToUpper)))
	reports(t, reader, nil)
	l, err := client.Acquire(context.Background(), "job")
	ok(t, err)
	ok(t, l.Release())
	ok(t, client.Close()) // delivers the events
	reports(t, reader, join(zeros("JOB"), map[string]int64{
		"held class=JOB": 0, "wait.duration class=JOB,outcome=acquired": 1, "hold.duration class=JOB,outcome=released": 1,
	}))
}

func TestCountersStartAtZeroOnAGlobalProviderThatIsSetLater(t *testing.T) {
	inOwnProcess(t, func() {
		lualockotel.WithTelemetry()
		seen := make(chan struct{}, 16)
		client := lualocktest.NewServer(t).Client(lualockotel.WithTelemetry(lualockotel.WithClass(strings.ToUpper)),
			lualock.WithObserver(func(context.Context, lualock.Event) { seen <- struct{}{} }))
		l, err := client.Acquire(context.Background(), "job")
		ok(t, err)
		<-seen

		reader := metric.NewManualReader()
		otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
		reports(t, reader, join(zeros(""), zeros("JOB")))
		ok(t, l.Release())
	})
}
