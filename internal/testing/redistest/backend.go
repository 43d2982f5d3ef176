package redistest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

var errUnavailable = errors.New("no Redis server to test on")

// A backend starts redis-server processes.
type backend interface {
	fmt.Stringer
	// start starts a server with no data, and does not wait for it to listen. It starts it in such a way that j can remove it.
	start(s spec, j *janitor) (process, error)
}

// A spec describes a process. The backend turns it into paths and addresses.
type spec struct {
	dir     string // on this machine; holds the TLS files and the socket
	port    int    // on 127.0.0.1
	tlsPort int    // on 127.0.0.1, or 0
	unix    bool
	args    []string

	// member marks a server of a topology. It starts from configFile, which it may rewrite. It must reach the other
	// members at the same addresses that the tests use.
	member bool
}

// A process is a server from one start until it exits. A restart makes a new process.
type process interface {
	pause() error
	resume() error
	// kill returns once the process, paused or not, is gone.
	kill() error
	// exited reports whether the process has ended and, if so, what it printed.
	exited() (output string, ok bool)
}

const (
	socketFile = "redis.sock"
	configFile = "redis.conf"
	logFile    = "redis.log" // only a member has one; it is kept across restarts
)

// commandLine returns the arguments of redis-server. It takes the directory and the ports as the process sees them,
// since those differ inside a container.
func (s spec) commandLine(dir, bind, port, tlsPort string) []string {
	args := []string{"--bind", bind, "--port", port, "--protected-mode", "no", "--save", ""}
	if s.member {
		args = append([]string{dir + "/" + configFile, "--logfile", dir + "/" + logFile}, args...)
	}
	if slices.Contains(s.args, "--cluster-enabled") && s.member {
		args = append(args, "--cluster-config-file", dir+"/nodes.conf")
	}
	if s.tlsPort != 0 {
		args = append(args, "--tls-port", tlsPort, "--tls-auth-clients", "yes",
			"--tls-ca-cert-file", dir+"/"+caFile, "--tls-cert-file", dir+"/"+certFile, "--tls-key-file", dir+"/"+keyFile)
	}
	if s.unix {
		// A server in a container runs as another user, so the socket must be open to all. Its parent
		// directory keeps other users out.
		args = append(args, "--unixsocket", dir+"/"+socketFile, "--unixsocketperm", "777")
	}
	return append(args, s.args...)
}

func chooseBackend(name, image string) (backend, error) {
	switch {
	case name == "local":
		return newLocal("")
	case name != "" && name != "docker":
		return nil, fmt.Errorf("LUALOCK_TEST_BACKEND is %q: want docker or local", name)
	case name == "docker" || image != "":
		return newDocker(cmp.Or(image, defaultImage))
	}
	b, noDocker := newDocker(defaultImage)
	if noDocker == nil {
		return b, nil
	}
	b, noLocal := newLocal(noDocker.Error())
	if noLocal != nil {
		return nil, fmt.Errorf("%w: %w; %w", errUnavailable, noDocker, noLocal)
	}
	return b, nil
}

// A run is what all servers of one test binary share.
type run struct {
	backend   backend
	janitor   *janitor
	announced sync.Once
}

// current is set up when the first server is started. mu owns the other fields.
var current struct {
	mu  sync.Mutex
	run *run
	err error
}

func currentRun() (*run, error) {
	current.mu.Lock()
	defer current.mu.Unlock()
	if current.run == nil && current.err == nil {
		current.run, current.err = newRun()
	}
	return current.run, current.err
}

func newRun() (*run, error) {
	b, err := chooseBackend(os.Getenv("LUALOCK_TEST_BACKEND"), os.Getenv("LUALOCK_TEST_IMAGE"))
	if err != nil {
		return nil, errors.Join(err, report(err.Error()))
	}
	_, containers := b.(*dockerBackend)
	j, err := startJanitor(containers)
	if err != nil {
		return nil, fmt.Errorf("start the janitor: %w", err)
	}
	return &run{backend: b, janitor: j}, nil
}

func endRun() error {
	current.mu.Lock()
	defer current.mu.Unlock()
	if current.run == nil {
		return nil
	}
	return current.run.janitor.finish()
}

func (r *run) announce(product string) (err error) {
	r.announced.Do(func() { err = report(fmt.Sprintf("%s %s", product, r.backend)) })
	return err
}

// report prints a line on standard error. It also appends the line to the file LUALOCK_TEST_REPORT, if that is set,
// because go test ./... hides the output of a package that passes.
func report(text string) error {
	line := fmt.Sprintf("redistest: %s: %s\n", filepath.Base(os.Args[0]), text)
	fmt.Fprint(os.Stderr, line)
	path := os.Getenv("LUALOCK_TEST_REPORT")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line)
	return errors.Join(err, f.Close())
}
