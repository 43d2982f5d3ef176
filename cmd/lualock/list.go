package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/protocol"
)

func newList(s *servers) *cobra.Command {
	var asJSON, contended bool
	cmd := &cobra.Command{
		Use:   "list PATTERN",
		Short: "Show who holds each lock that matches a pattern, or which have waiters",
		Long: `Show who holds each lock that matches PATTERN, and how many wait. PATTERN is a Redis
glob: quote it. Any key at a name keeps that lock taken, so all are listed but the
queues and fences of locks. Exits 0 whether or not any match.

--contended shows only the locks that have waiters, the longest queue first.
PATTERN may then be left out.`,
		Example: "  lualock list 'lock:*'\n  lualock list --contended\n  lualock list --json 'lock:*' | jq -r '.locks[].name'",
		Args: func(cmd *cobra.Command, args []string) error {
			if contended {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: interruptible(func(ctx context.Context, args []string) error {
			if contended && s.isQuorum() {
				return usagef("a quorum's waiters poll, so no server knows of them: watch the metric lualock.waiting instead")
			}
			pattern, err := patternArg(append(args, "*")[0])
			if err != nil {
				return err
			}
			out := listing{contended: contended}
			if asJSON {
				out.json = &jsonStream{field: locksField}
			}
			return s.list(ctx, pattern, &out)
		}),
	}
	cmd.Flags().BoolVar(&contended, "contended", false, "show only the locks that have waiters, the longest queue first")
	s.readAllFlag(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (s *servers) list(ctx context.Context, pattern keyspace.Pattern, out *listing) error {
	router, err := s.router(ctx)
	if err != nil {
		return err
	}
	in := s.inspectorOn(router)
	defer in.store.Close()

	progress := newProgress("keys matched")
	scan := keyspace.Scan{Reader: keyspace.Reader{Servers: router}, Pattern: pattern, Progress: progress.show}
	walk := scan.Names
	if out.contended {
		walk = scan.Queued
	}
	var unread error
	err = walk(ctx, func(names []string) error {
		locks, err := in.inspect(ctx, slices.DeleteFunc(names, func(key string) bool { return protocol.CheckName(key) != nil })...)
		if i := slices.IndexFunc(locks, func(l lockReport) bool { return l.QueueUnread }); i >= 0 && out.contended {
			unread = fmt.Errorf("the list may lack locks such as %v: %s", locks[i].Name, whyQueueIsUnread)
		}
		if !out.add(locks) || err != nil {
			return err
		}
		progress.erase()
		return out.flush()
	})
	progress.erase()
	err = cmp.Or(err, unread)
	return cmp.Or(err, out.finish(err == nil))
}
