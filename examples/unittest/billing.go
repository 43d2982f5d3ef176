// Package billing is code that takes a lock. Its test shows how lualocktest
// stands in for Redis.
package billing

import (
	"context"

	"github.com/lualock/lualock"
)

// Bill calls send unless the invoice is being billed already.
func Bill(ctx context.Context, client *lualock.Client, invoice string, send func(context.Context) error) error {
	return client.Do(ctx, "invoice:"+invoice, func(ctx context.Context, _ *lualock.Lock) error {
		return send(ctx)
	}, lualock.WithMaxWait(0))
}
