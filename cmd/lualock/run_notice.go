package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/lualock/lualock"
)

// shortWait is the longest --wait for which no notice is needed. Such a wait soon runs out, and its error names the holder.
const shortWait = 5 * time.Second

// notice decides whether run says who it is waiting for. An ordinary wait stays
// silent, because cron would mail the line. The main goroutine owns it.
type notice struct {
	job     *job
	printed bool
	// The parent is the lualock run that started this one, if any. We ask the server about it only once: if the parent
	// does not hold the lock now, it will not get it later.
	checkedParent, behindParent bool
}

// consider prints the notice if it is due. It is called each time that the server refuses the lock and the wait goes on.
func (n *notice) consider(ctx context.Context, held *lualock.HeldError) {
	limit, limited := n.job.flags.maxWait()
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	if n.printed || limited && limit <= shortWait && !onTerminal {
		return
	}
	if n.printed = onTerminal || held.Holder.Remaining < 0 || n.isBehindParent(ctx, held); n.printed {
		warn(fmt.Errorf("waiting: %w", n.describe(ctx, held)))
	}
}

func (n *notice) describe(ctx context.Context, held *lualock.HeldError) error {
	if n.isBehindParent(ctx, held) {
		return fmt.Errorf("%q is %w; this command runs inside a lualock run that holds it, so the job waits on itself", n.job.name, held)
	}
	return fmt.Errorf("%q is %w", n.job.name, held)
}

// isBehindParent reports whether this run waits for a lock that its parent holds. The parent waits for this run to
// end, so that is a deadlock.
func (n *notice) isBehindParent(ctx context.Context, held *lualock.HeldError) bool {
	parent := lualock.Token(os.Getenv("LUALOCK_TOKEN"))
	if parent == "" || os.Getenv("LUALOCK_NAME") != n.job.name {
		return false
	}
	if !n.checkedParent {
		// A refusal names only one of the holders. It also does not say whether another holder of a semaphore could
		// make room by releasing. So we ask for the whole state.
		ctx, cancel := context.WithTimeout(ctx, time.Second) // short, because no signal is handled during this call
		defer cancel()
		state, err := n.job.client.Inspect(ctx, n.job.name)
		holds := held.Holder.Token == parent || slices.ContainsFunc(state.Holders, func(h lualock.Holder) bool { return h.Token == parent })
		othersMakeRoom := state.Limit > 1 && state.Limit == n.job.flags.semaphore
		n.checkedParent, n.behindParent = err == nil, holds && !othersMakeRoom
	}
	return n.behindParent
}
