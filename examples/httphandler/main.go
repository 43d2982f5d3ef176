// Httphandler serves one request of an account at a time, across all its copies. The pattern is in perAccount.
//
//	curl -i -X POST http://127.0.0.1:8080/accounts/7/charge
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/lualock/lualock"
)

const workLimit = 20 * time.Second

var (
	addr    = flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	maxWait = flag.Duration("wait", time.Second, "how long a request waits for its account")
	ttl     = flag.Duration("ttl", 10*time.Second, "how long an account stays busy after a copy is killed")
)

// An operation must return soon after its context ends.
type operation func(ctx context.Context, account uint64) error

// perAccount runs work under the account's lock. After 409 or 503 the work has not begun,
// so a retry is safe. After 500 some of it may have been done.
func perAccount(client *lualock.Client, work operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The name is made from the parsed number, or "7" and "07" would be two locks for one account.
		account, err := strconv.ParseUint(r.PathValue("account"), 10, 64)
		if err != nil {
			http.Error(w, "the account must be a number", http.StatusBadRequest)
			return
		}
		fail := func(status int, message string, err error) {
			slog.Error(message, "account", account, "err", err)
			http.Error(w, message, status)
		}

		// This calls Acquire and Run, not Do. The work may use other locks, and with
		// Do its ErrHeld or ErrUnavailable would look as if it had never begun.
		lock, err := client.Acquire(r.Context(), fmt.Sprint("account:", account), lualock.WithMaxWait(*maxWait), lualock.WithTTL(*ttl))
		switch {
		case err == nil:
		case r.Context().Err() != nil:
			// The caller has hung up, so there is nothing to log. It may still be reading, though, and must not
			// get the default status 200.
			http.Error(w, "the request was cancelled", http.StatusServiceUnavailable)
			return
		case errors.Is(err, lualock.ErrHeld):
			http.Error(w, "the account is busy", http.StatusConflict)
			return
		case errors.Is(err, lualock.ErrUnavailable):
			fail(http.StatusServiceUnavailable, "try again later", err)
			return
		default:
			fail(http.StatusInternalServerError, "internal error", err)
			return
		}

		// A caller that hangs up must not leave the work half done, so only a loss or the limit ends it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), workLimit)
		defer cancel()
		err = lock.Run(ctx, func(ctx context.Context, _ *lualock.Lock) error { return work(ctx, account) })
		switch {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(lock.Release(), lualock.ErrLost): // asks about this lock only; err may be about another
			fail(http.StatusInternalServerError, "interrupted: check the account before you retry", err)
		default:
			fail(http.StatusInternalServerError, "internal error", err)
		}
	}
}

func main() {
	flag.Parse()
	if err := run(charge); err != nil {
		log.Fatal(err)
	}
}

func run(work operation) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	client, err := lualock.Open(cmp.Or(os.Getenv("LUALOCK_URL"), "redis://localhost:6379"))
	if err != nil {
		return err
	}
	defer client.Close() // ends the work under every lock, so it must come after Shutdown

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		return err
	}
	slog.Info("listening", "addr", listener.Addr())
	mux := http.NewServeMux()
	mux.Handle("POST /accounts/{account}/charge", perAccount(client, work))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// Serve returns as soon as Shutdown is called. It is Shutdown that waits for the running requests.
	grace, cancel := context.WithTimeout(context.Background(), *maxWait+workLimit+5*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(grace))
}

// charge stands for your work.
func charge(ctx context.Context, account uint64) error {
	slog.Info("charging", "account", account)
	select {
	case <-time.After(2 * time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
