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
func Example_cron() {
	client, disconnect := connect()
	defer disconnect()

	// Pass the time that the job was due, which all replicas agree on.
	tick := func(replica string, due time.Time) {
		name := "report:" + due.Truncate(time.Hour).UTC().Format(time.RFC3339)
		err := client.Do(context.Background(), name, func(context.Context, *lualock.Lock) error {
			fmt.Println(replica, "runs", name)
			return nil
		}, lualock.WithMaxWait(0), lualock.WithMinHold(time.Hour))
		if !errors.Is(err, lualock.ErrHeld) {
			check(err)
		}
	}

	nine := time.Date(2030, time.March, 1, 9, 0, 0, 0, time.UTC)
	tick("A", nine)
	tick("B", nine)
	tick("B", nine.Add(time.Hour))
	tick("A", nine.Add(time.Hour))
	// Output:
	// A runs report:2030-03-01T09:00:00Z
	// B runs report:2030-03-01T10:00:00Z
}
