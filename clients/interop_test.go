//go:build unix

package clients_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// No language could pass this name through as text.
const sharedName = "订单 \x00\xff"

var workers = map[string]func(t *testing.T, v version, url string, args ...string) *exec.Cmd{"python": pythonWorker, "node": nodeWorker}

func meet(t *testing.T) (*redistest.Server, *lualock.Client) {
	s := redistest.Get(t)
	client, err := lualock.Open(s.URL(), lualock.WithDefaults(lualock.WithTTL(time.Minute)))
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	return s, client
}

// join starts a worker, or calls inGo for Go, and returns once it is last in the queue.
func join(t *testing.T, v version, s *redistest.Server, client *lualock.Client, language string, inGo func() error, job, arg string) <-chan error {
	waiters := func() int {
		state, err := client.Inspect(context.Background(), sharedName)
		must(t, err)
		return state.Waiters
	}
	ahead, work := waiters(), inGo
	if language != "go" {
		cmd := workers[language](t, v, s.URL(), job, hex.EncodeToString([]byte(sharedName)), arg)
		cmd.Stderr = os.Stderr
		must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		work = cmd.Wait
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	redistest.Eventually(t, language+" waits", func() bool { return waiters() == ahead+1 })
	return done
}

// behindAGate holds the lock while the workers queue, so that they all contend from the start.
func behindAGate(t *testing.T, client *lualock.Client, queue func() []<-chan error) {
	var all []<-chan error
	must(t, client.Do(context.Background(), sharedName, func(context.Context, *lualock.Lock) error {
		all = queue()
		return nil
	}))
	for _, done := range all {
		must(t, <-done)
	}
}

func TestThreeLanguagesShareACounterAndItsFences(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		const rounds = 50
		s, client := meet(t)
		s.Do("SET", "counter", 0)
		count := func() (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				err = client.Do(context.Background(), sharedName, func(_ context.Context, l *lualock.Lock) error {
					n, err := strconv.Atoi(s.Do("GET", "counter").(string))
					fence, _ := l.Fence()
					s.Do("SET", "counter", n+1)
					s.Do("RPUSH", "fences", fence)
					return err
				}, lualock.WithFence())
			}
			return err
		}
		languages := []string{"go", "python", "node", "go", "python", "node"}
		behindAGate(t, client, func() (all []<-chan error) {
			for _, language := range languages {
				all = append(all, join(t, v, s, client, language, count, "count", fmt.Sprint(rounds)))
			}
			return all
		})

		fences := s.Do("LRANGE", "fences", 0, -1).([]any)
		if counter, want := s.Do("GET", "counter"), rounds*len(languages); counter != fmt.Sprint(want) || len(fences) != want {
			t.Fatalf("the counter is %v after %d holds, want %d", counter, len(fences), want)
		}
		var last int64
		for _, text := range fences {
			fence, err := strconv.ParseInt(text.(string), 10, 64)
			if err != nil || fence <= last {
				t.Fatalf("the fence %v follows %d", text, last)
			}
			last = fence
		}
	})
}

func TestThreeLanguagesAreServedInArrivalOrder(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		s, client := meet(t)
		var labels []string
		behindAGate(t, client, func() (all []<-chan error) {
			for i, language := range []string{"python", "node", "go", "node", "python", "go", "python"} {
				label := fmt.Sprint(language, i)
				labels = append(labels, label)
				all = append(all, join(t, v, s, client, language, func() error {
					return client.Do(context.Background(), sharedName, func(context.Context, *lualock.Lock) error {
						_, err := s.Try("RPUSH", "order", label)
						return err
					})
				}, "turn", label))
			}
			return all
		})
		if got := fmt.Sprint(s.Do("LRANGE", "order", 0, -1), s.Keys()); got != fmt.Sprint(labels, []string{"order"}) {
			t.Fatalf("the order and the keys are %s, want %v and no lock", got, labels)
		}
	})
}

func TestGoResumesATokenFromAnotherLanguage(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		for language, worker := range workers {
			t.Run(language, func(t *testing.T) {
				t.Parallel()
				s, client := meet(t)
				token := lualock.Token(strings.TrimSpace(run(t, worker(t, v, s.URL(), "take", hex.EncodeToString([]byte(sharedName))))))
				if at, known := token.Time(); !known || time.Since(at).Abs() > time.Hour {
					t.Fatalf("%q has the time %v", token, at)
				}
				if _, err := client.TryAcquire(context.Background(), sharedName); !errors.Is(err, lualock.ErrHeld) {
					t.Fatalf("TryAcquire = %v", err)
				}
				l, err := client.Resume(context.Background(), sharedName, token)
				must(t, err)
				must(t, l.Release())
			})
		}
	})
}
