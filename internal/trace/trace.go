// Package trace lets the lualock command see why a wait continues, without sending a request of its own.
package trace

import "context"

type key struct{}

// WithObstacles returns a context that makes a wait for a lock call hear after each refusal or outage that it waits
// out. hear runs on the waiter's goroutine, and must not block.
func WithObstacles(ctx context.Context, hear func(error)) context.Context {
	return context.WithValue(ctx, key{}, hear)
}

// Obstacle passes err to the function that WithObstacles put in ctx. It does nothing if there is none, or if err is nil.
func Obstacle(ctx context.Context, err error) {
	if hear, found := ctx.Value(key{}).(func(error)); found && err != nil {
		hear(err)
	}
}
