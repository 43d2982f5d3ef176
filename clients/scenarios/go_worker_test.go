//go:build unix

package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/worker"
)

// goDriver starts this test binary as the worker. A Go program cannot move its own wall
// clock, so the root package's tests cover that.
func goDriver(t *testing.T) worker.Driver {
	self, err := os.Executable()
	harness.OK(t, err)
	return worker.Driver{Name: "redigo", Args: []string{self}, Env: []string{"LUALOCK_TEST_ROLE=worker", "GORACE=halt_on_error=1"}, Lacks: []string{"clock"}}
}

// A goWorker is the worker for the Go client.
type goWorker struct {
	client *lualock.Client // set by the first command

	mu    sync.Mutex // guards holds and standard output
	holds map[int]*goHold
}

// A goHold is an acquire. Its answer tells the scenario that lock, ctx and release are set.
type goHold struct {
	cancel  context.CancelFunc
	lock    *lualock.Lock
	ctx     context.Context
	release func() error
}

func beGoWorker(string) error {
	w := &goWorker{holds: map[int]*goHold{}}
	for input := json.NewDecoder(os.Stdin); ; {
		var c worker.Command
		if err := input.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch c.Op {
		case "open":
			w.answer(c, worker.Answer{}, w.open(c.Target))
		case "acquire":
			ctx, cancel := context.WithCancel(context.Background())
			h := &goHold{cancel: cancel}
			w.mu.Lock()
			w.holds[c.ID] = h
			w.mu.Unlock()
			go w.acquire(ctx, c, h)
		default:
			go func() {
				a, err := w.carryOut(c)
				w.answer(c, a, err)
			}()
		}
	}
}

func (w *goWorker) open(to worker.Target) (err error) {
	u := url.URL{Scheme: "redis", Host: strings.Join(to.Addresses, ",")}
	if to.Kind == "sentinel" {
		u.Scheme, u.Path = "redis+sentinel", to.Service
	}
	if to.Password != "" {
		u.User = url.UserPassword(to.Username, to.Password)
	}
	w.client, err = lualock.Open(u.String())
	return err
}

func (w *goWorker) acquire(wait context.Context, c worker.Command, h *goHold) {
	lock, err := w.client.Acquire(wait, string(c.Name), optionsOf(c.Terms)...)
	if err != nil {
		w.answer(c, worker.Answer{}, err)
		return
	}
	fence, _ := lock.Fence()
	granted := worker.Answer{Token: string(lock.Token()), Fence: fence}
	h.lock, h.ctx, h.release = lock, lock.Context(), lock.Release
	if !c.Renew {
		w.answer(c, granted, nil)
		return
	}
	leave, left, entered := make(chan struct{}), make(chan error, 1), false
	h.release = func() error {
		close(leave)
		return <-left
	}
	err = lock.Run(context.Background(), func(ctx context.Context, _ *lualock.Lock) error {
		h.ctx, entered = ctx, true
		w.answer(c, granted, nil)
		<-leave
		return nil
	})
	if left <- err; !entered {
		w.answer(c, worker.Answer{}, err)
	}
}

func optionsOf(t worker.Terms) (opts []lualock.Option) {
	add := func(wanted bool, opt lualock.Option) {
		if wanted {
			opts = append(opts, opt)
		}
	}
	add(t.TTL != 0, lualock.WithTTL(millis(t.TTL)))
	add(t.Label != "", lualock.WithLabel(t.Label))
	add(t.Fence, lualock.WithFence())
	add(t.Shared, lualock.WithShared())
	add(t.Semaphore != 0, lualock.WithSemaphore(t.Semaphore))
	add(t.MinHold != 0, lualock.WithMinHold(millis(t.MinHold)))
	add(t.MaxHold != 0, lualock.WithMaxHold(millis(t.MaxHold)))
	add(!t.Renew, lualock.WithoutRenewal())
	if t.Timeout != nil {
		opts = append(opts, lualock.WithMaxWait(millis(*t.Timeout)))
	}
	return opts
}

func (w *goWorker) carryOut(c worker.Command) (a worker.Answer, err error) {
	w.mu.Lock()
	h := w.holds[c.Of]
	w.mu.Unlock()
	switch c.Op {
	case "cancel":
		h.cancel()
	case "check":
		time.Sleep(millis(c.Block))
		a.Held = h.ctx.Err() == nil
	case "watch":
		<-h.ctx.Done()
	case "extend":
		err = h.lock.Extend(context.Background(), millis(c.TTL))
	case "release":
		err = h.release()
	case "inspect":
		var state lualock.State
		state, err = w.client.Inspect(context.Background(), string(c.Name))
		a.Shared, a.Waiters = state.Shared, state.Waiters
		for _, holder := range state.Holders {
			a.Holders = append(a.Holders, worker.Holder{Token: string(holder.Token), Remaining: float64(holder.Remaining.Milliseconds())})
		}
	default:
		err = errors.ErrUnsupported
	}
	return a, err
}

func (w *goWorker) answer(c worker.Command, a worker.Answer, err error) {
	var held *lualock.HeldError
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		a.Outcome = worker.Cancelled
	case errors.As(err, &held):
		a.Outcome, a.Holder = worker.Held, string(held.Holder.Token)
	case errors.Is(err, lualock.ErrLost), errors.Is(err, lualock.ErrReleased):
		a.Outcome = worker.Lost
	case errors.Is(err, lualock.ErrInvalid):
		a.Outcome = worker.Invalid
	case errors.Is(err, errors.ErrUnsupported):
		a.Outcome = worker.Unsupported
	default:
		a.Outcome = worker.Failed
	}
	if a.ID = c.ID; err != nil {
		a.Message = err.Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(a) // it fails only if the test has gone
}
