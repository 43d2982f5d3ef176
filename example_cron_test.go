package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock"
)

// Every replica's timer fires, and one of them runs the job. The period is in
// the name, and the minimum hold keeps that name taken for a replica that fires
// late. A run that fails is not repeated, and one that outlasts its period
// overlaps with the next.
//
// The example calls TryAcquire and Run, not Do. Do's error also matches ErrHeld
// when the job fails on another busy lock, so that failure would look like a skip.
func Example_cron() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	// The job needs a second lock, and fails if that one is busy.
	report := func(ctx context.Context, _ *lualock.Lock) error {
		ledger, err := client.TryAcquire(ctx, "ledger")
		if err != nil {
			return err
		}
		return ledger.Release()
	}

	// Pass the time that the job was due, which all replicas agree on.
	tick := func(replica string, due time.Time) {
		name := "report:" + due.Truncate(time.Hour).UTC().Format(time.RFC3339)
		lock, err := client.TryAcquire(ctx, name, lualock.WithMinHold(time.Hour))
		if errors.Is(err, lualock.ErrHeld) {
			fmt.Println(replica, "skips", name)
			return
		}
		check(err)

		// Any error from here on is a failed run, even one that matches ErrHeld.
		if err := lock.Run(ctx, report); err != nil {
			fmt.Println(replica, "fails", name, "- matches ErrHeld:", errors.Is(err, lualock.ErrHeld))
			return
		}
		fmt.Println(replica, "ran", name)
	}

	nine := time.Date(2030, time.March, 1, 9, 0, 0, 0, time.UTC)
	tick("A", nine)
	tick("B", nine)
	tick("B", nine.Add(time.Hour))
	tick("A", nine.Add(time.Hour))

	// At eleven, someone else has the ledger.
	ledger, err := client.Acquire(ctx, "ledger")
	check(err)
	tick("A", nine.Add(2*time.Hour))
	check(ledger.Release())
	tick("B", nine.Add(2*time.Hour))
	// Output:
	// A ran report:2030-03-01T09:00:00Z
	// B skips report:2030-03-01T09:00:00Z
	// B ran report:2030-03-01T10:00:00Z
	// A skips report:2030-03-01T10:00:00Z
	// A fails report:2030-03-01T11:00:00Z - matches ErrHeld: true
	// B skips report:2030-03-01T11:00:00Z
}
