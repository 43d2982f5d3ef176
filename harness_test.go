package lualock_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// patience bounds every wait for something that must happen.
const patience = 30 * time.Second

var (
	ctx   = context.Background()
	quiet = lualock.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil)))

	// roles are what this binary can do as a child process.
	roles = map[string]func(url string) error{}
)

func TestMain(m *testing.M) {
	if role := os.Getenv("LUALOCK_TEST_ROLE"); role != "" {
		if err := roles[role](os.Getenv("LUALOCK_TEST_URL")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(redistest.Main(m))
}

// server makes the test parallel and gives it a real server of its own.
func server(t *testing.T) *redistest.Server {
	t.Helper()
	t.Parallel()
	return redistest.Get(t)
}

func open(t testing.TB, url string, opts ...lualock.ClientOption) *lualock.Client {
	t.Helper()
	c, err := lualock.Open(url, append([]lualock.ClientOption{quiet}, opts...)...)
	ok(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// proxied returns a client behind a fault proxy. The server knows the scripts
// already, so that each call is one command.
func proxied(t *testing.T, s *redistest.Server, opts ...lualock.ClientOption) (*lualock.Client, *redistest.Proxy) {
	t.Helper()
	for _, source := range scripts() {
		s.Do("SCRIPT", "LOAD", source)
	}
	p := redistest.NewProxy(t, s.Addr)
	return open(t, p.URL(), opts...), p
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return ctx
}

// acquire returns a lock that is released when the test ends.
func acquire(t testing.TB, c *lualock.Client, name string, opts ...lualock.Option) *lualock.Lock {
	t.Helper()
	l, err := c.Acquire(within(t, patience), name, opts...)
	ok(t, err)
	t.Cleanup(func() { _ = l.Release() })
	return l
}

type result struct {
	lock *lualock.Lock
	err  error
}

func acquireLater(ctx context.Context, c *lualock.Client, name string, opts ...lualock.Option) <-chan result {
	done := make(chan result, 1)
	go func() {
		l, err := c.Acquire(ctx, name, opts...)
		done <- result{l, err}
	}()
	return done
}

// granted waits for acquireLater to succeed.
func granted(t testing.TB, pending <-chan result) *lualock.Lock {
	t.Helper()
	r := receive(t, pending)
	ok(t, r.err)
	t.Cleanup(func() { _ = r.lock.Release() })
	return r.lock
}

func receive[T any](t testing.TB, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}

func causeOf(t testing.TB, ctx context.Context) error {
	t.Helper()
	receive(t, ctx.Done())
	return context.Cause(ctx)
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// is checks that err matches the targets, and none of the other sentinels.
func is(t testing.TB, err error, targets ...error) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %v", targets)
	}
	sentinels := []error{lualock.ErrHeld, lualock.ErrLost, lualock.ErrReleased, lualock.ErrUnavailable, lualock.ErrClosed, lualock.ErrInvalid}
	for _, target := range append(sentinels, targets...) {
		if want := slices.Contains(targets, target); errors.Is(err, target) != want {
			t.Fatalf("errors.Is(%q, %q) is %v", err, target, !want)
		}
	}
}

func mentions(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("error is %v, want one with %q", err, want)
	}
}

func pttl(s *redistest.Server, key string) time.Duration {
	ms := s.Do("PTTL", key).(int64)
	return time.Duration(ms) * time.Millisecond
}

func heldBy(t testing.TB, s *redistest.Server, l *lualock.Lock) {
	t.Helper()
	equal(t, "the key's value", s.Do("GET", l.Name()), any(string(l.Token())))
}

func noKeys(t testing.TB, s *redistest.Server) {
	t.Helper()
	if keys := s.Keys(); len(keys) > 0 {
		t.Fatalf("keys are left: %.80q", keys)
	}
}

func keysGo(t testing.TB, s *redistest.Server) {
	t.Helper()
	redistest.Eventually(t, "the keyspace is empty", func() bool { return len(s.Keys()) == 0 })
}

// scripts maps each published script's verb to its source, as read from disk.
var scripts = sync.OnceValue(func() map[string]string {
	sources := map[string]string{}
	paths, _ := filepath.Glob("scripts/*.lua")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			panic(err)
		}
		sources[strings.TrimSuffix(filepath.Base(path), ".lua")] = string(source)
	}
	return sources
})

var verbs = sync.OnceValue(func() map[string]string {
	verbs := map[string]string{}
	for verb, source := range scripts() {
		verbs[source], verbs[redis.NewScript(0, source).Hash()] = verb, verb
	}
	return verbs
})

// verb names a recorded command: by its published script, or else by itself.
func verb(cmd []string) string {
	if strings.HasPrefix(cmd[0], "EVAL") {
		return verbs()[cmd[1]]
	}
	return cmd[0]
}

func count(p *redistest.Proxy, want string) (n int) {
	for _, cmd := range p.Commands() {
		if verb(cmd) == want {
			n++
		}
	}
	return n
}

// once applies a fault to the next command with the given verb.
func once(p *redistest.Proxy, want string, fault redistest.Action) {
	var done atomic.Bool
	p.OnCommand(func(cmd []string) redistest.Action {
		if verb(cmd) == want && !done.Swap(true) {
			return fault
		}
		return redistest.Forward
	})
}

// holdBack stops the next command with the given verb until proceed is called.
func holdBack(t *testing.T, p *redistest.Proxy, want string) (arrived <-chan struct{}, proceed func()) {
	seen, gate := make(chan struct{}), make(chan struct{})
	var done atomic.Bool
	p.OnCommand(func(cmd []string) redistest.Action {
		if verb(cmd) == want && !done.Swap(true) {
			close(seen)
			<-gate
		}
		return redistest.Forward
	})
	proceed = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(proceed)
	return seen, proceed
}

// child is this binary, playing one of the roles.
type child struct {
	*exec.Cmd
	input io.WriteCloser
	lines <-chan string
}

func spawn(t *testing.T, role, url string) child {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_ROLE="+role, "LUALOCK_TEST_URL="+url)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	ok(t, err)
	output, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lines := make(chan string, 16)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return child{cmd, input, lines}
}

// inParallel runs f(0) to f(n-1) at once and joins their errors.
func inParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Add(1)
		go func() {
			defer wg.Done()
			errs[i] = f(i)
		}()
	}
	wg.Wait()
	return errors.Join(errs...)
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func inspect(t testing.TB, c *lualock.Client, name string) lualock.State {
	t.Helper()
	state, err := c.Inspect(ctx, name)
	ok(t, err)
	return state
}

func awaitWaiters(t testing.TB, c *lualock.Client, name string, n int) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprint(n, " wait"), func() bool { return inspect(t, c, name).Waiters == n })
}

// enqueue starts an acquire, and returns once it is last in the queue.
func enqueue(ctx context.Context, t testing.TB, c *lualock.Client, name string, opts ...lualock.Option) <-chan result {
	t.Helper()
	ahead := inspect(t, c, name).Waiters
	pending := acquireLater(ctx, c, name, opts...)
	awaitWaiters(t, c, name, ahead+1)
	return pending
}

// ran reports whether the server has run a command since its statistics were reset.
func ran(s *redistest.Server, command string) bool {
	return strings.Contains(s.Do("INFO", "commandstats").(string), "cmdstat_"+command+":")
}
