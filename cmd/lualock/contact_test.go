//go:build unix

package main

import (
	"sync/atomic"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// notReady answers each PING with the given error, until it has done so that many times.
func notReady(t *testing.T, srv *redistest.Server, reply string, times int32) *redistest.Proxy {
	proxy := redistest.NewProxy(t, srv.Addr)
	var pings atomic.Int32
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] == "PING" && pings.Add(1) <= times {
			return redistest.Reply("-" + reply + "\r\n")
		}
		return redistest.Forward
	})
	return proxy
}

func TestRunWaitsForAServerThatIsNotReadyAtFirstContact(t *testing.T) {
	srv := server(t)
	for _, reply := range []string{"MASTERDOWN no link", "LOADING the data", "BUSY with a script", "CLUSTERDOWN no majority", "ERR max number of clients reached"} {
		wrap(t, notReady(t, srv, reply, 8).URL(), "true", "-w", "50").exits(0)
	}
	wrap(t, notReady(t, srv, "LOADING the data", 8).URL(), "true").exits(0)

	down := redistest.NewProxy(t, srv.Addr)
	down.Refuse()
	loading := notReady(t, redistest.Get(t), "LOADING the data", 12)
	wrap(t, "", "true", "--url", srv.URL(), "--url", down.URL(), "--url", loading.URL()).exits(0)
}

func TestFirstContactStillEndsWithExitCode69(t *testing.T) {
	srv := server(t)
	never := notReady(t, srv, "MASTERDOWN no link", 1<<30).URL()
	for _, wait := range []string{"--nonblock", "--wait=0", "--wait=500ms"} {
		cli(t, never, "run", wait, "job", "--", "true").expect(t, exitUnavailable, "MASTERDOWN")
	}

	// These commands must fail at once. If one used its --wait of an hour, the test would time out.
	down, alsoDown := redistest.NewProxy(t, srv.Addr), redistest.NewProxy(t, srv.Addr)
	down.Refuse()
	alsoDown.Refuse()
	cli(t, down.URL(), "run", "-w", "1h", "job", "--", "true").expect(t, exitUnavailable)
	cli(t, "", "run", "--url", srv.URL(), "--url", down.URL(), "--url", alsoDown.URL(), "-w", "1h", "job", "--", "true").expect(t, exitUnavailable)
	cli(t, notReady(t, srv, "NOAUTH who are you", 1<<30).URL(), "run", "-w", "1h", "job", "--", "true").expect(t, exitUnavailable, "NOAUTH")
}

func TestALockThatIsBusyOnceTheServerIsReadyEndsWithTheBusyCode(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job")
	cli(t, notReady(t, srv, "LOADING the data", 4).URL(), "run", "-w", "3", "job", "--", "true").expect(t, 1, "held")
}
