//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
)

// recipe returns the arguments of lualock under a heading of docs/deployment.md, with a shell script in place of the job.
func recipe(t *testing.T, heading, script string) []string {
	page, err := os.ReadFile("../../docs/deployment.md")
	ok(t, err)
	_, section, _ := strings.Cut(string(page), "## "+heading)
	// Without its commas and quotes, a YAML list reads like a command line.
	line := regexp.MustCompile(`lualock (run .* --) /opt/`).FindStringSubmatch(strings.NewReplacer(",", "", `"`, "").Replace(section))
	if line == nil {
		t.Fatalf("found no command under %q", heading)
	}
	return append(strings.Fields(line[1]), "sh", "-c", script)
}

func TestTheScheduledRecipesRunAJobOnce(t *testing.T) {
	for heading, retries := range map[string]bool{"cron": false, "A systemd timer": true, "A Kubernetes CronJob": true} {
		t.Run(heading, func(t *testing.T) {
			url := server(t).URL()
			if retries {
				cli(t, url, recipe(t, heading, "exit 3")...).expect(t, 3)
			}
			cli(t, url, recipe(t, heading, "echo ran")...).expect(t, 0).matches(t, "^ran\n$")
			cli(t, url, recipe(t, heading, "echo ran")...).expect(t, 0).matches(t, "^$")
		})
	}
}

func TestTheDeploymentRecipeKeepsTheLockUntilItsProgramHasStopped(t *testing.T) {
	const name = "prod:scheduler"
	url := server(t).URL()
	client := harness.Open(t, url)
	pod := func() *wrapper {
		script := `trap 'echo stopping; read line; exit 0' TERM; sleep 600 & echo working; wait`
		return startWrapper(t, command(t, url, recipe(t, "A Kubernetes Deployment", script)...))
	}
	stop := func(w *wrapper) *wrapper {
		ok(t, w.cmd.Process.Signal(syscall.SIGTERM))
		return w
	}
	active := pod().says("working")

	leaving := pod()
	harness.AwaitWaiters(t, client, name, 1)
	stop(leaving).exits(143)
	wantSame(t, "waiters after a standby has stopped", harness.Inspect(t, client, name).Waiters, 0)

	standby := pod()
	harness.AwaitWaiters(t, client, name, 1)
	stop(active).says("stopping")
	wantSame(t, "waiters while the program stops", harness.Inspect(t, client, name).Waiters, 1)
	active.proceed().exits(0)
	stop(standby.says("working")).says("stopping").proceed().exits(0)
}
