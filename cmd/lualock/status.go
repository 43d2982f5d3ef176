package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/protocol"
)

// longHold is the age from which status suggests that a holder may be stuck, even if the lock has no waiters.
const longHold = time.Minute

const whyQueueIsUnread = "its queue could not be read, as happens while its Cluster slot moves, or if an ACL hides the key"

type statusReport struct {
	lockReport
	Notes        []string `json:"notes"`
	NextCommands []string `json:"next_commands"`
}

func newStatus(s *servers) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show who holds a lock, who waits, and why",
		Long: `Show who holds a lock, who waits for it in what order, and what keeps them waiting.
SINCE is when the holder asked for it. Exits 0 whether the lock is held or free.`,
		Example: "  lualock status nightly-report\n  lualock status --json nightly-report",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			if err := protocol.CheckName(args[0]); err != nil {
				return usagef("%w", err)
			}
			in, err := s.inspector(ctx)
			if err != nil {
				return err
			}
			defer in.store.Close()
			locks, err := in.inspect(ctx, args[0])
			if err != nil {
				return err
			}
			report := statusReport{lockReport: locks[0], Notes: []string{}, NextCommands: []string{}}
			report.explainHold(s)
			report.explainQueue()
			return printReport(report, asJSON)
		}),
	}
	s.readAllFlag(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (r *statusReport) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// explainHold says why the lock is not free, and how to free it.
func (r *statusReport) explainHold(s *servers) {
	if !r.Held {
		return
	}
	h, name := r.Holders[0], string(r.Name)
	suggest := func(verb, operand string, flags ...string) {
		r.NextCommands = append(r.NextCommands, s.nextCommand(verb, operand, flags...))
	}
	suggestRevoke := func() {
		if h.Token != "" && len(h.Token) <= r.shownBytes(h.owner) && !strings.Contains(string(h.Token), "\x00") {
			suggest("revoke", name, "--token", string(h.Token))
		}
	}
	if h.RemainingMS == nil {
		r.notef("The key has no TTL, so it will not go by itself. It is a leaked lock, or ordinary data under the lock's name.")
		if r.Library == "" && !r.unreadHash {
			r.notef("If it is data, give the lock another name. If it is a leak, reap frees it: audit says with which flags, " +
				"and --expire 1s keeps the wait short.")
		}
		if !s.isQuorum() {
			suggest("audit", keyspace.Escape(name))
		}
	}
	switch {
	case r.Library != "":
		r.notef("%s", r.advice)
		suggestRevoke()
	case r.unreadHash:
		r.notef("%s", hashAdvice)
	case h.RemainingMS == nil:
	case r.Released:
		who := "The holder"
		if h.Label != "" {
			who = r.who(h.owner)
		}
		r.notef("%s has released the lock. It stays reserved for its minimum hold, for another %s. "+
			"Revoke it to let the next one in now.", who, shortSpan(*h.RemainingMS))
		suggestRevoke()
	case r.Limit > 0:
		r.notef("This is %v.", protocol.Kind{Shared: true, Limit: r.Limit})
	case h.Since != nil && len(r.Holders) == 1 && (r.Waiters > 0 || time.Since(*h.Since) > longHold):
		r.notef("%s asked for the lock %s ago. If it has died, the lock is free in %s. But a live process normally "+
			"renews the lock, even while its work hangs. In that case stop it, or revoke its hold.",
			r.who(h.owner), h.age(), shortSpan(*h.RemainingMS))
		suggestRevoke()
	}
}

// explainQueue adds a note for anything unusual that delays the waiters.
func (r *statusReport) explainQueue() {
	if r.QueueUnread {
		r.notef("Any waiters of this lock are not shown: %s.", whyQueueIsUnread)
	}
	if !r.Held && r.Waiters > 0 {
		r.notef("Nobody holds the lock. The first live waiter gets it when any waiter next asks, which is about every second.")
	}
	held := protocol.Kind{Shared: r.Shared, Limit: r.Limit}
	if i := slices.IndexFunc(r.Queue, func(w waiterReport) bool { return r.Shared && w.Shared && w.Limit != r.Limit }); i >= 0 {
		r.notef("Waiter %d asks for %v, but the holders have %v. It must wait until they have all gone, and so must "+
			"everyone behind it. Give all who use this name the same limit.", i+1, protocol.Kind{Shared: true, Limit: r.Queue[i].Limit}, held)
	}
	if i := slices.IndexFunc(r.Queue, func(w waiterReport) bool { return w.Silent }); i >= 0 {
		r.notef("Waiter %d, %s, has fallen silent and may be dead. Unless it asks again, it loses its place in %s, and holds "+
			"nobody up after that.", i+1, r.who(r.Queue[i].owner), shortSpan(r.Queue[i].PlaceMS))
	}
}

func (r statusReport) describe(p *page) {
	p.holders(r.lockReport)
	if len(r.Queue) > 0 {
		p.linef("")
		p.queue(r.lockReport)
	}
	p.paragraphs("Note", r.Notes)
	p.commands("Next", r.NextCommands)
}
