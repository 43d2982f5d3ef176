package metrics_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	metrics "github.com/lualock/lualock/examples/prometheus"
	"github.com/lualock/lualock/lualocktest"
)

// patience bounds a wait for something that must happen.
const patience = 20 * time.Second

// The formats that Prometheus asks for. Version 3 also accepts names that are not made of ASCII words.
const (
	prometheus2 = "application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75," +
		"text/plain;version=0.0.4;q=0.5,*/*;q=0.1"
	prometheus3 = "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6," +
		"application/openmetrics-text;version=0.0.1;q=0.5,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4," +
		"text/plain;version=0.0.4;q=0.3,*/*;q=0.2"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// A process is a program that uses the example, with a lock server of its own. The test's goroutine owns it.
type process struct {
	t      *testing.T
	server *lualocktest.Server
	client *lualock.Client
	url    string
	events chan lualock.Event // each has been counted by the time it arrives here
}

func start(t *testing.T) *process {
	t.Helper()
	p := &process{t: t, server: lualocktest.NewServer(t), events: make(chan lualock.Event, 64)}
	mux := http.NewServeMux()
	// The TTL is so long that the only renewals are the test's own calls of Extend.
	client, shutdown, err := metrics.Open(p.server.URL(), mux, lualock.WithDefaults(lualock.WithTTL(time.Hour)),
		lualock.WithObserver(func(_ context.Context, e lualock.Event) { p.events <- e }))
	ok(t, err)
	web := httptest.NewServer(mux)
	t.Cleanup(func() {
		web.Close()
		ok(t, shutdown())
	})
	p.client, p.url = client, web.URL+"/metrics"
	return p
}

// counted waits until the metrics have the next event of that kind.
func (p *process) counted(kind lualock.EventKind) {
	p.t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case e := <-p.events:
			if e.Kind == kind {
				return
			}
		case <-timeout:
			p.t.Fatalf("no %s event came", kind)
		}
	}
}

func (p *process) acquire() *lualock.Lock {
	p.t.Helper()
	l, err := p.client.Acquire(context.Background(), "job")
	ok(p.t, err)
	p.counted(lualock.EventAcquire)
	return l
}

func (p *process) release(l *lualock.Lock) {
	p.t.Helper()
	ok(p.t, l.Release())
	p.counted(lualock.EventRelease)
}

func (p *process) loseALock() {
	p.t.Helper()
	l := p.acquire()
	p.server.Lose(l.Name())
	fails(p.t, l.Extend(context.Background(), time.Hour), lualock.ErrLost)
	p.counted(lualock.EventLost)
}

// contend leaves one caller waiting behind another. After finish, both have had the lock and released it.
func (p *process) contend() (finish func()) {
	p.t.Helper()
	first, second := p.acquire(), make(chan error, 1)
	go func() {
		l, err := p.client.Acquire(context.Background(), first.Name())
		if err == nil {
			err = l.Release()
		}
		second <- err
	}()
	for deadline := time.Now().Add(patience); p.client.Stats().Waiting == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatal("the second caller does not wait")
		}
	}
	return func() {
		p.t.Helper()
		p.release(first)
		ok(p.t, <-second)
		p.counted(lualock.EventRelease)
	}
}

// A scrape has the value of each series, both as the exporter wrote them.
type scrape map[string]string

func (p *process) scrape() scrape {
	p.t.Helper()
	return p.scrapeAs(prometheus3)
}

func (p *process) scrapeAs(accept string) scrape {
	p.t.Helper()
	request, err := http.NewRequest(http.MethodGet, p.url, nil)
	ok(p.t, err)
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	ok(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	ok(p.t, err)
	if response.StatusCode != http.StatusOK {
		p.t.Fatalf("%s: %s", response.Status, body)
	}
	values := scrape{}
	for _, line := range strings.Split(string(body), "\n") {
		if space := strings.LastIndexByte(line, ' '); space > 0 && !strings.HasPrefix(line, "#") {
			values[line[:space]] = line[space+1:]
		}
	}
	return values
}
