// Package trace lets the lualock command hear what a wait runs into, with no request of its own.
package trace

import "context"

type key struct{}

// WithObstacles returns a context under which a wait for a lock calls hear with each
// obstacle that it goes on after. hear runs on the waiter's goroutine, and must not block.
func WithObstacles(ctx context.Context, hear func(error)) context.Context {
	return context.WithValue(ctx, key{}, hear)
}

// Obstacle tells whoever listens on ctx. It does nothing if err is nil.
func Obstacle(ctx context.Context, err error) {
	if hear, found := ctx.Value(key{}).(func(error)); found && err != nil {
		hear(err)
	}
}
