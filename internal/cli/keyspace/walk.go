package keyspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/wire"
)

const (
	// scanCount keeps one SCAN to about a millisecond of the server's time.
	scanCount = 1000
	// maxRounds is how often a walk starts, if the servers keep changing under it.
	maxRounds = 3
	// pingInterval is less than a second, which is the shortest idle timeout that a server can have.
	pingInterval = 500 * time.Millisecond
)

var errServersChanged = errors.New("the scan may have missed keys, so run it again")

// pass is one SCAN from start to end.
type pass struct {
	glob  string
	wants func(key string) bool
}

// walker is the state of one walk. The goroutine that scans owns it.
type walker struct {
	Scan
	passes  []pass
	visit   func(node string, names []string) error
	seen    *recent
	matched int
	round   int
}

// walk makes the passes on every master.
//
// Two things can make a scan miss keys. A server that has restarted accepts the old cursor, although the cursor
// no longer means anything. And a key can move to a master that was already scanned. In both cases the walk
// starts again, and skips the keys that it has visited. That works only while it remembers all of them, so a
// larger walk fails instead.
func (s Scan) walk(ctx context.Context, passes []pass, visit func(node string, names []string) error) error {
	w := walker{Scan: s, passes: passes, visit: visit, seen: newRecent()}
	for w.round = 1; ; w.round++ {
		err := w.scanMasters(ctx)
		if !errors.Is(err, errServersChanged) || w.round == maxRounds || w.seen.hasForgotten {
			return err
		}
	}
}

func (w *walker) scanMasters(ctx context.Context) error {
	before, err := w.Servers.Layout(ctx)
	if err != nil {
		return fmt.Errorf("find the masters: %w", err)
	}
	var changed error
	for _, node := range before.Masters {
		if err := w.scanMaster(ctx, node); errors.Is(err, errServersChanged) {
			changed = err // go on with the other masters, since this round may be the last
		} else if err != nil {
			return err
		}
	}
	after, err := w.Servers.Layout(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("check that the masters are still the same: %w", err)
	case after.Stamp != before.Stamp:
		return fmt.Errorf("%w: a master was replaced, or slots have moved", errServersChanged)
	default:
		return changed
	}
}

func (w *walker) scanMaster(ctx context.Context, node string) error {
	process := w.processID(ctx, node)
	var connection uint64
	reconnected := false
	for _, pass := range w.passes {
		for cursor, more := "0", true; more; more = cursor != "0" {
			response := askNode(ctx, w.Servers, node, "SCAN", cursor, "MATCH", pass.glob, "COUNT", scanCount)
			reconnected = reconnected || cursor != "0" && response.Connection != connection
			connection = response.Connection
			var keys []string
			if err := decodePage(response, &cursor, &keys); err != nil {
				return fmt.Errorf("scan: %w", err)
			}
			if err := w.visitPage(node, pass, keys); err != nil {
				return err
			}
		}
	}
	switch {
	case process == "" && reconnected:
		return fmt.Errorf("%w: the connection to %s was lost, and the server may have restarted", errServersChanged, node)
	case process != "" && process != w.processID(ctx, node):
		return fmt.Errorf("%w: %s has restarted", errServersChanged, node)
	default:
		return nil
	}
}

func decodePage(response wire.Response, cursor *string, keys *[]string) error {
	fields, err := redis.Values(response.Reply, response.Err)
	if err == nil {
		_, err = redis.Scan(fields, cursor, keys)
	}
	return err
}

// visitPage visits those keys of a page that are wanted and new.
func (w *walker) visitPage(node string, pass pass, keys []string) error {
	keys = slices.DeleteFunc(keys, func(key string) bool { return !pass.wants(key) || w.seen.repeats(key) })
	if w.round > 1 && w.seen.hasForgotten {
		return fmt.Errorf("%w: the servers changed under it, and there are too many keys to count each once", errServersChanged)
	}
	if len(keys) > 0 {
		stop := w.keepAlive(node)
		err := w.visit(node, keys)
		if stop(); err != nil {
			return err
		}
	}
	if w.matched += len(keys); w.Progress != nil {
		w.Progress(w.matched)
	}
	return nil
}

// keepAlive pings the node until stop is called. A visit can block for a long time, for example while a
// person reads its output in a pager. If the server closed the idle connection in that time, the scan
// would take that for a possible restart.
func (w *walker) keepAlive(node string) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-time.After(pingInterval):
				askNode(ctx, w.Servers, node, "PING") // if it fails, the next SCAN finds out
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

// processID returns a text that changes when the server restarts, or "" if we cannot read it.
func (w *walker) processID(ctx context.Context, node string) string {
	if !w.MayAskInfo {
		return ""
	}
	id, _ := Info(ctx, w.Servers, node, "server", "run_id") // without an ID, any reconnect counts as a restart
	return id
}
