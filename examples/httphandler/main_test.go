package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/copies"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	copies.Main(m, main, func() error {
		return run(func(ctx context.Context, account uint64) error { return copies.Work(ctx, fmt.Sprint(account)) })
	})
}

const anyPort, shortLease = "-listen=127.0.0.1:0", "-ttl=2500ms"

type server struct{ *copies.Copy }

// serve starts a copy. Unless the flags say otherwise, neither its wait nor its lease runs out during a test.
func serve(t *testing.T, url string, flags ...string) server {
	t.Helper()
	return server{copies.Start(t, url, append([]string{anyPort, "-wait=5m", "-ttl=5m"}, flags...)...)}
}

func (s server) addr() string { return s.Await("listening addr=") }

// send writes a request by hand, so that a test can hang up in the middle of it.
func (s server) send(t *testing.T, account string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", s.addr())
	OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	OK(t, conn.SetDeadline(time.Now().Add(Patience)))
	_, err = fmt.Fprintf(conn, "POST /accounts/%s/charge HTTP/1.1\r\nHost: example\r\n\r\n", account)
	OK(t, err)
	return conn.(*net.TCPConn)
}

func answers(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	OK(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	OK(t, err)
	Equal(t, "the answer", strings.TrimSpace(fmt.Sprintf("%d %s", response.StatusCode, body)), want)
}

// contend starts two copies and sends each a request for account 7. The first is at work, and the second waits.
func contend(t *testing.T, s *redistest.Server, firstFlags ...string) (a, b server, first, second *net.TCPConn) {
	t.Helper()
	a, b = serve(t, s.URL(), firstFlags...), serve(t, s.URL())
	first = a.send(t, "7")
	a.Await("began 7")
	second = b.send(t, "007")
	AwaitWaiters(t, Open(t, s.URL()), "account:7", 1)
	return a, b, first, second
}

func TestAKilledCopysAccountIsFreeAfterTheLease(t *testing.T) {
	a, b, _, second := contend(t, Server(t), shortLease)
	a.Kill()
	b.Finish()
	answers(t, second, "204")
}

func TestAnAccountServesOneRequestAtATime(t *testing.T) {
	a, b, first, second := contend(t, Server(t))
	b.FinishAll()
	answers(t, b.send(t, "8"), "204")
	b.HasNot("began 7")
	a.Finish()
	answers(t, first, "204")
	answers(t, second, "204")
}

func TestBusyAndAnOutageAreToldApart(t *testing.T) {
	s := Server(t)
	network := redistest.NewProxy(t, s.Addr)
	a, b := serve(t, s.URL()), serve(t, network.URL(), "-wait=1s")
	a.send(t, "7")
	a.Await("began 7")
	answers(t, b.send(t, "7"), "409 the account is busy")
	network.Refuse()
	answers(t, b.send(t, "8"), "503 try again later")
	b.Await("ERROR try again later account=8")
	b.HasNot("began")
}

func TestALossStopsTheWorkAndIsToldToTheCaller(t *testing.T) {
	s := Server(t)
	a, b, first, second := contend(t, s, shortLease)
	s.Do("DEL", "account:7")
	answers(t, first, "500 interrupted: check the account before you retry")
	a.Await("interrupted 7")
	a.HasNot(context.DeadlineExceeded.Error()) // which would be the work's own limit
	b.Finish()
	answers(t, second, "204")
}

func TestTheWorksOwnLockErrorsAreInternalErrors(t *testing.T) {
	a := serve(t, Server(t).URL())
	a.Fail()
	answers(t, a.send(t, "7"), "500 internal error")
	a.Await("trouble with another lock")
}

func TestAHangUpEndsAWaitButNotTheWork(t *testing.T) {
	s := Server(t)
	a, b, first, second := contend(t, s)
	// To a server this is a hang-up, yet the test can still read the answer.
	OK(t, first.CloseWrite())
	OK(t, second.CloseWrite())
	answers(t, second, "503 the request was cancelled")
	AwaitWaiters(t, Open(t, s.URL()), "account:7", 0)
	a.Finish()
	answers(t, first, "204")

	b.Stop()
	b.Exits(0)
	b.HasNot("began")
	b.HasNot("ERROR")
}

func TestAStoppedCopyFinishesItsRunningAndWaitingRequests(t *testing.T) {
	s := Server(t)
	a, b, first, second := contend(t, s)
	for _, c := range []server{a, b} {
		c.Stop()
		redistest.Eventually(t, "the port is closed", func() bool {
			conn, err := net.Dial("tcp", c.addr())
			if err == nil {
				_ = conn.Close()
			}
			return err != nil
		})
	}
	a.Finish()
	answers(t, first, "204")
	a.Exits(0)
	b.Finish()
	answers(t, second, "204")
	b.Exits(0)
	NoKeys(t, s)
}

func TestTheProgramChargesOnlyANumberedAccount(t *testing.T) {
	a := server{copies.StartMain(t, Server(t).URL(), anyPort)}
	answers(t, a.send(t, "7%0Aforged"), "400 the account must be a number")
	a.send(t, "7")
	a.Await("charging account=7")
}
