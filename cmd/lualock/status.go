package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/text"
)

// lockReport is how status and list show a lock.
type lockReport struct {
	Name    text.Bytes     `json:"name"`
	Held    bool           `json:"held"`
	Shared  bool           `json:"shared"`
	Waiters int            `json:"waiters"`
	Holders []holderReport `json:"holders"`
}

type holderReport struct {
	Token       text.Bytes `json:"token"`
	Label       text.Bytes `json:"label"`
	Since       *time.Time `json:"since"`        // null for another library's token
	RemainingMS *int64     `json:"remaining_ms"` // null if the key never expires
}

func newLockReport(name string, state lualock.State) lockReport {
	r := lockReport{text.Bytes(name), len(state.Holders) > 0, state.Shared, state.Waiters, []holderReport{}}
	for _, holder := range state.Holders {
		h := holderReport{Token: text.Bytes(holder.Token), Label: text.Bytes(holder.Token.Label())}
		if since, known := holder.Token.Time(); known {
			since = since.UTC()
			h.Since = &since
		}
		if ms := holder.Remaining.Milliseconds(); ms >= 0 {
			h.RemainingMS = &ms
		}
		r.Holders = append(r.Holders, h)
	}
	return r
}

// printLocks prints a table with a row for each holder.
func printLocks(locks ...lockReport) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tWAITERS\tSINCE\tEXPIRES IN\tTOKEN")
	for _, lock := range locks {
		if !lock.Held {
			fmt.Fprintf(table, "%v\tfree\t%d\t-\t-\t-\n", lock.Name, lock.Waiters)
		}
		for _, h := range lock.Holders {
			state, since, left, token := "held", "-", "never", h.Token.String()
			if lock.Shared {
				state = "shared"
			}
			if h.Since != nil {
				since = h.Since.Format(time.RFC3339)
			}
			if h.RemainingMS != nil {
				left = (time.Duration(*h.RemainingMS) * time.Millisecond).Round(100 * time.Millisecond).String()
			}
			if h.Token == "" {
				token = "(the key is not a lock)"
			}
			fmt.Fprintf(table, "%v\t%s\t%d\t%s\t%s\t%s\n", lock.Name, state, lock.Waiters, since, left, token)
		}
	}
	return table.Flush()
}

func newStatus(s *servers) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show who holds a lock, and how many wait",
		Long: `Show who holds a lock, and how many wait. SINCE is when the holder asked for it.
Exits 0 whether the lock is held or free.`,
		Example: "  lualock status nightly-report\n  lualock status --json nightly-report",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			var state lualock.State
			err := s.ask(ctx, func(ctx context.Context, client *lualock.Client) (err error) {
				state, err = client.Inspect(ctx, args[0])
				return err
			})
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(newLockReport(args[0], state))
			}
			return printLocks(newLockReport(args[0], state))
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
