package redistest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gomodule/redigo/redis"
	"github.com/google/uuid"
)

// busOffset is how far above its client port a Cluster node listens to the others.
const busOffset = 10000

// TopologyOptions describes servers that work together.
type TopologyOptions struct {
	// TLS puts clients, replication, Sentinels and the Cluster bus on TLS with
	// client certificates. The methods of a Server still use its plain port.
	TLS bool
	// SentinelPassword is asked for by the Sentinels, and is not part of the URL.
	SentinelPassword string
}

// A topology is what its members share. It does not change once they have started.
type topology struct {
	t        testing.TB
	options  TopologyOptions
	password string // of adminUser; the members also use it to log in to each other
	tls      *tls.Config
	tlsDir   string
}

func newTopology(t testing.TB, o TopologyOptions) *topology {
	t.Helper()
	r, err := currentRun()
	requireServer(t, err)
	top := &topology{t: t, options: o, password: uuid.NewString()}
	if o.TLS {
		top.tlsDir, err = os.MkdirTemp(r.janitor.dir, "")
		requireServer(t, err)
		top.tls, err = writeTLSFiles(top.tlsDir)
		requireServer(t, err)
	}
	return top
}

// TLSConfig returns the roots and client certificate for every member, or nil without TLS.
func (top *topology) TLSConfig() *tls.Config { return top.tls.Clone() }

// startMembers starts n servers at once, from the same configuration file and arguments.
func (top *topology) startMembers(n int, config string, args ...string) []*Server {
	top.t.Helper()
	nodes, errs := make([]*node, n), make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Add(1)
		go func() {
			defer wg.Done()
			nodes[i], errs[i] = createNode(func(n *node) error { return top.setUp(n, config, args) })
		}()
	}
	wg.Wait()
	var servers []*Server
	for _, n := range nodes {
		if n != nil {
			s := n.server(top.t)
			top.t.Cleanup(func() {
				if top.t.Failed() {
					top.t.Logf("the log of %s ends:\n%s", s.Addr, n.logTail())
				}
				s.Close()
			})
			servers = append(servers, s)
		}
	}
	requireServer(top.t, errors.Join(errs...))
	return servers
}

func (top *topology) setUp(n *node, config string, args []string) (err error) {
	n.spec.member, n.spec.args, n.tls = true, args, top.tls
	n.admin.user, n.admin.password = adminUser, top.password
	if slices.Contains(args, "--sentinel") {
		n.admin.user, n.admin.password = "", top.options.SentinelPassword
	}
	if n.spec.port, err = n.addPortWithBus(); err != nil {
		return err
	}
	if top.options.TLS {
		if n.spec.tlsPort, err = n.addPortWithBus(); err != nil {
			return err
		}
		if err = os.CopyFS(n.spec.dir, os.DirFS(top.tlsDir)); err != nil {
			return err
		}
		n.spec.args = append([]string{"--tls-replication", "yes", "--tls-cluster", "yes"}, args...)
	}
	if err = n.writeConfig(config); err != nil {
		return err
	}
	return n.firstBoot()
}

// writeConfig gives a member a new configuration file. The server in a container may
// run as another user, and owns the old file if it has rewritten it.
func (n *node) writeConfig(config string) error {
	path := filepath.Join(n.spec.dir, configFile)
	return errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte(config), 0o600), os.Chmod(path, 0o666))
}

// addPortWithBus reserves a client port and its Cluster bus port. Before Redis 7, the bus port is always busOffset higher.
func (n *node) addPortWithBus() (int, error) {
	for {
		bus, err := n.addPort()
		if err != nil {
			return 0, err
		}
		if reservation, err := net.ListenPacket("udp", address(bus-busOffset)); err == nil {
			n.reservations = append(n.reservations, reservation)
			return bus - busOffset, nil
		}
	}
}

// dataConfig is the configuration of every member except a Sentinel. It turns diskless sync off, because after such a
// sync a new replica can wait up to a second for its first writes.
func (top *topology) dataConfig() string {
	return fmt.Sprintf(`user %[1]s on >%[2]s ~* +@all
masteruser %[1]s
masterauth %[2]s
repl-diskless-sync no
repl-diskless-sync-delay 0
repl-ping-replica-period 1
`, adminUser, top.password)
}

// url joins the addresses at which clients reach the servers.
func (top *topology) url(schemeSuffix string, servers ...*Server) string {
	scheme := "redis"
	if top.options.TLS {
		scheme = "rediss"
	}
	var addrs []string
	for _, s := range servers {
		addrs = append(addrs, address(s.publicPort()))
	}
	return scheme + schemeSuffix + "://" + strings.Join(addrs, ",")
}

// publicPort is the port that a member announces.
func (s *Server) publicPort() int {
	if s.node.spec.tlsPort != 0 {
		return s.node.spec.tlsPort
	}
	return s.node.spec.port
}

// doIfUp runs a command. It fails at once if the server is down or paused, and does not wait for a timeout.
func (s *Server) doIfUp(cmd string, args ...any) (any, error) {
	if !s.node.answers() {
		return nil, errors.New("the server is down or paused")
	}
	return s.node.admin.do(cmd, args...)
}

// replication returns that section of INFO, or "" if the server does not answer.
func (s *Server) replication() string {
	info, _ := redis.String(s.doIfUp("INFO", "replication"))
	return info
}

func (s *Server) isMaster() bool { return infoField(s.replication(), "role") == "master" }

func (s *Server) follows(master *Server) bool {
	return infoField(s.replication(), "master_port") == fmt.Sprint(master.publicPort())
}

// inSync reports whether these, and no others, receive the master's writes.
func inSync(master *Server, replicas ...*Server) bool {
	theirs := master.replication()
	if infoField(theirs, "role") != "master" || strings.Count(theirs, "state=online") != len(replicas) {
		return false
	}
	return !slices.ContainsFunc(replicas, func(r *Server) bool {
		ours := r.replication()
		return !r.follows(master) || infoField(ours, "master_link_status") != "up" ||
			infoField(ours, "master_replid") != infoField(theirs, "master_replid")
	})
}
