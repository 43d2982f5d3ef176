package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/keyspace"
)

func newList(s *servers) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list PATTERN",
		Short: "Show who holds each lock that matches a pattern",
		Long: `Show who holds each lock that matches PATTERN, and how many wait. PATTERN is a Redis
glob: quote it. Any key at a name keeps that lock taken, so all are listed but the
queues and fences of locks. Exits 0 whether or not any match.`,
		Example: "  lualock list 'lock:*'\n  lualock list --json 'lock:*' | jq -r '.locks[].name'",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			pattern, err := patternArg(args[0])
			if err != nil {
				return err
			}
			router, err := s.router(ctx)
			if err != nil {
				return err
			}
			defer router.Close()
			client, err := s.open(lualock.WithCommandTimeout(batchTimeout))
			if err != nil {
				return err
			}
			defer client.Close()

			progress := newProgress("keys matched")
			out := listing{asJSON: asJSON}
			scan := keyspace.Scan{Servers: router, Pattern: pattern, Progress: progress.show}
			err = scan.Names(ctx, func(names []string) error {
				locks, err := inspectAll(ctx, client, names)
				if out.pending = append(out.pending, locks...); err != nil || len(out.pending) < listPage {
					return err
				}
				progress.erase()
				return out.flush()
			})
			progress.erase()
			return cmp.Or(err, out.finish(err == nil))
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// inspectAll asks all at once, which the client pipelines. It leaves out a lock
// that has been freed since the scan, and a key that no lock could be named.
func inspectAll(ctx context.Context, client *lualock.Client, names []string) ([]lockReport, error) {
	locks, errs := make([]lockReport, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Add(1)
		go func() {
			defer asking.Done()
			if state, err := client.Inspect(ctx, name); !errors.Is(err, lualock.ErrInvalid) {
				locks[i], errs[i] = newLockReport(name, state), err
			}
		}()
	}
	asking.Wait()
	return slices.DeleteFunc(locks, func(l lockReport) bool { return !l.Held && l.Waiters == 0 }), cmp.Or(errs...)
}
