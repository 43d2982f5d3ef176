// Lualock runs a job under a Redis lock, and finds and clears leaked locks.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// version is written by make set-version.
const version = "v0.1.0"

func main() {
	os.Exit(execute(newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "lualock",
		Short: "Run a job under a Redis lock, and find and clear leaked locks",
		Long: `Run a job under a Redis lock, and find and clear leaked locks.

The server comes from --url, LUALOCK_URL or REDIS_URL, in that order, and is
otherwise redis://localhost:6379. A duration is written 90s, 1m30s or 90.

  redis://[[user]:password@]host[:port][/db]   rediss:// for TLS
  redis://host1,host2                          a Cluster
  redis+sentinel://host1,host2/service[/db]
  unix:///path

--cacert, --cert and --key turn TLS on, and replace the URL's TLS parameters.

Exit codes: 64 bad usage, 69 the server cannot be reached or refuses the login,
70 any other failure, 128+n ended by signal n. Each command's help lists its own.`,
		Example: `  lualock run --nonblock nightly-report -- ./report.sh
  lualock status nightly-report
  lualock audit 'lock:*'`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	var s servers
	root.PersistentFlags().StringArrayVar(&s.flagged, "url", nil, "the `URL` of a server, a Cluster or Sentinels; several make a quorum")
	s.tls.addTo(root)
	root.AddCommand(
		newRun(&s),
		newStatus(&s),
		newList(&s),
		newRevoke(&s),
		newAudit(&s),
		newReap(&s),
		newRestore(&s),
	)
	completeNoFiles(root)
	return root
}

// completeNoFiles keeps a shell from offering file names for a lock's name, a pattern or any other value that is no file.
func completeNoFiles(root *cobra.Command) {
	for _, cmd := range append(root.Commands(), root) {
		if cmd != root && cmd.Name() != "restore" {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
				if cmd.Name() == "run" && len(args) > 0 {
					return nil, cobra.ShellCompDirectiveDefault // the command to run
				}
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if placeholder, _ := pflag.UnquoteUsage(flag); placeholder != "FILE" {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.NoFileCompletions) // fails only for a flag that is not there
			}
		})
	}
}
