package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/inproc"
)

// perAccount runs work for one request of an account at a time, on all replicas.
func perAccount(client *lualock.Client, work func(ctx context.Context, account string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		account := r.PathValue("account")
		err := client.Do(r.Context(), "account:"+account, func(ctx context.Context, _ *lualock.Lock) error {
			return work(ctx, account)
		}, lualock.WithMaxWait(time.Second))

		switch {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(err, lualock.ErrLost): // first, since the work has begun and a retry may repeat it
			http.Error(w, "interrupted: check the account before you retry", http.StatusInternalServerError)
		case errors.Is(err, lualock.ErrHeld):
			http.Error(w, "the account is busy", http.StatusConflict)
		case errors.Is(err, lualock.ErrUnavailable):
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		default:
			http.Error(w, "internal error", http.StatusInternalServerError)
		}
	}
}

// An HTTP handler serializes work per account, and tells busy from an outage
// and from a loss.
func Example_httpHandler() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()
	post := func(client *lualock.Client, work func(context.Context, string) error) {
		mux, response := http.NewServeMux(), httptest.NewRecorder()
		mux.Handle("POST /accounts/{account}/charge", perAccount(client, work))
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/accounts/7/charge", nil))
		fmt.Println(response.Code)
	}
	charge := func(context.Context, string) error { return nil }

	post(client, charge)

	// Someone else has the account.
	other, err := client.Acquire(ctx, "account:7")
	check(err)
	post(client, charge)
	check(other.Release())

	// An operator revokes the lock during the work.
	post(client, func(ctx context.Context, _ string) error {
		state, err := client.Inspect(ctx, "account:7")
		check(err)
		return client.Revoke(ctx, "account:7", state.Holders[0].Token)
	})

	// Redis is down.
	stopped, err := inproc.Start()
	check(err)
	down, err := lualock.Open(stopped.URL(), quiet)
	check(err)
	defer down.Close()
	stopped.Close()
	post(down, charge)
	// Output:
	// 204
	// 409
	// 500
	// 503
}
