package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/text"
)

type revokeReport struct {
	Name    text.Bytes `json:"name"`
	Revoked bool       `json:"revoked"`
	Token   text.Bytes `json:"token"`
}

func newRevoke(s *servers) *cobra.Command {
	var token string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "revoke NAME --token TOKEN",
		Short: "Free the hold that has this token",
		Long: `Free the hold that has exactly this token, label included, as status shows it.
The holder finds out at its next renewal, and may be working until then.
Exits 70 if the token holds nothing.`,
		Example: "  lualock revoke nightly-report --token '019b56a4-1f0e-7c3a-9d41-6f2b8e0c7a55 web1:4242'",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			name := text.Bytes(args[0])
			err := s.runRequest(ctx, func(ctx context.Context, client *lualock.Client) error {
				return client.Revoke(ctx, args[0], lualock.Token(token))
			})
			switch {
			case errors.Is(err, lualock.ErrLost):
				return fmt.Errorf("that token does not hold %v: give the whole token that status shows, label included, "+
					"without the double quotes around it", name)
			case err != nil:
				return err
			case asJSON:
				return printJSON(revokeReport{Name: name, Revoked: true, Token: text.Bytes(token)})
			}
			_, err = fmt.Fprintln(stdout, "revoked", name)
			return err
		}),
	}
	cmd.Flags().StringVar(&token, "token", "", "the holder's whole token")
	_ = cmd.MarkFlagRequired("token")
	jsonFlag(cmd, &asJSON)
	return cmd
}
