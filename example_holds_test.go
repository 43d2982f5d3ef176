package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lualock/lualock"
)

// A transfer needs both accounts. AcquireAll takes them in one order whichever
// way the money goes, so two opposite transfers cannot deadlock.
func ExampleClient_AcquireAll() {
	client, disconnect := connect()
	defer disconnect()

	// An account stands for a row in your database.
	type account struct {
		name    string
		balance atomic.Int64
	}
	transfer := func(ctx context.Context, from, to *account, amount int64) error {
		group, err := client.AcquireAll(ctx, []string{"account:" + from.name, "account:" + to.name})
		if err != nil {
			return err // it holds neither
		}
		return group.Run(ctx, func(ctx context.Context, _ *lualock.Group) error {
			if from.balance.Load() < amount {
				return errors.New("not enough money")
			}
			if ctx.Err() != nil { // it ends if either lock is lost
				return context.Cause(ctx)
			}
			// Locks keep others out, and undo nothing after a crash. So make both writes in one transaction.
			from.balance.Add(-amount)
			to.balance.Add(amount)
			return nil
		})
	}

	ctx := context.Background()
	checking, savings := &account{name: "checking"}, &account{name: "savings"}
	checking.balance.Store(100)
	savings.balance.Store(100)
	results := make(chan error)
	go func() { results <- transfer(ctx, checking, savings, 30) }()
	go func() { results <- transfer(ctx, savings, checking, 10) }()
	check(errors.Join(<-results, <-results))
	fmt.Println("checking:", checking.balance.Load(), "savings:", savings.balance.Load())
	// Output:
	// checking: 80 savings: 120
}

// At most two exports run at a time, across all processes. Every caller must give the same limit.
func ExampleWithSemaphore() {
	client, disconnect := connect()
	defer disconnect()
	ctx, twoAtATime := context.Background(), lualock.WithSemaphore(2)

	first, err := client.TryAcquire(ctx, "exports", twoAtATime)
	check(err)
	second, err := client.TryAcquire(ctx, "exports", twoAtATime)
	check(err)

	// Acquire or Do would wait here for a free slot.
	_, err = client.TryAcquire(ctx, "exports", twoAtATime)
	fmt.Println("a third is refused:", errors.Is(err, lualock.ErrHeld))

	check(first.Release())
	third, err := client.TryAcquire(ctx, "exports", twoAtATime)
	fmt.Println("it gets in when one has left:", err == nil)
	check(errors.Join(second.Release(), third.Release()))
	// Output:
	// a third is refused: true
	// it gets in when one has left: true
}

// Readers share a name. A writer asks for the same name without WithShared, and has it alone.
func ExampleWithShared() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	first, err := client.TryAcquire(ctx, "catalog", lualock.WithShared())
	check(err)
	second, err := client.TryAcquire(ctx, "catalog", lualock.WithShared())
	check(err)
	_, err = client.TryAcquire(ctx, "catalog")
	fmt.Println("two readers keep a writer out:", errors.Is(err, lualock.ErrHeld))
	check(errors.Join(first.Release(), second.Release()))

	writer, err := client.TryAcquire(ctx, "catalog")
	check(err)
	_, err = client.TryAcquire(ctx, "catalog", lualock.WithShared())
	fmt.Println("a writer keeps a reader out:", errors.Is(err, lualock.ErrHeld))
	check(writer.Release())
	// Output:
	// two readers keep a writer out: true
	// a writer keeps a reader out: true
}
