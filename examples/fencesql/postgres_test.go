//go:build unix

package fencesql

import (
	"bytes"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/lib/pq"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

//go:embed postgres.sh
var postgresScript string

var errNoPostgres = errors.New("PostgreSQL's server is neither in /usr/lib/postgresql nor on PATH: install it, or run make test-go")

// shared is the server of all tests. The first test that needs it starts it.
var shared struct {
	once    sync.Once // owns server and err
	server  *postgres
	err     error
	schemas atomic.Int64 // how many the tests have created
}

func TestMain(m *testing.M) {
	// The driver reads variables such as PGHOSTADDR, which could send the tests
	// to a developer's own database.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // it cannot fail on unix
		}
	}
	code := redistest.Main(m)
	if shared.server != nil {
		if err := shared.server.stop(); err != nil {
			fmt.Fprintln(os.Stderr, "remove PostgreSQL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// needPostgres returns the shared server. If PostgreSQL is not installed it
// skips the test, or fails it under LUALOCK_TEST_REQUIRE=1.
func needPostgres(t *testing.T) *postgres {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = startPostgres() })
	if errors.Is(shared.err, errNoPostgres) && os.Getenv("LUALOCK_TEST_REQUIRE") != "1" {
		t.Skip(shared.err)
	}
	OK(t, shared.err)
	return shared.server
}

// newSchema returns connections to an empty schema that only this test uses.
// The schema's name is also their application_name.
func newSchema(t *testing.T) *sql.DB {
	t.Helper()
	schema := fmt.Sprint("test", shared.schemas.Add(1))
	db := connect(t, needPostgres(t).dir, schema)
	_, err := db.Exec("CREATE SCHEMA " + schema)
	OK(t, err)
	return db
}

func connect(t *testing.T, socketDir, schema string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", fmt.Sprintf(
		"host=%s user=postgres dbname=postgres sslmode=disable search_path=%s application_name=%[2]s", socketDir, schema))
	OK(t, err)
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

// postgres is a running copy of postgres.sh.
type postgres struct {
	dir    string // holds the socket and the data
	script *exec.Cmd
	input  io.Closer
	stderr bytes.Buffer // owned by script until it is waited for
}

func startPostgres() (*postgres, error) {
	bin, err := findPostgres()
	if err != nil {
		return nil, err
	}
	owner, err := serverUser()
	if err != nil {
		return nil, err
	}
	// The script goes as text and runs in /, because its user may not be
	// allowed to read this checkout.
	p := &postgres{script: exec.Command("/bin/sh", "-c", postgresScript, "postgres.sh", bin)}
	p.script.Dir = "/"
	p.script.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	p.script.Stderr = &p.stderr
	// In its own process group, the script outlives a kill of the tests' group.
	p.script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: owner}
	input, inErr := p.script.StdinPipe()
	output, outErr := p.script.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.input = input
	if err := p.script.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fscanln(output, &p.dir); err != nil {
		return nil, fmt.Errorf("start PostgreSQL from %s: %w", bin, errors.Join(err, p.stop()))
	}
	return p, nil
}

// stop returns once the server and its files are gone.
func (p *postgres) stop() error {
	if err := errors.Join(p.input.Close(), p.script.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &p.stderr)
	}
	return nil
}

// findPostgres returns the directory of the server's programs. Debian keeps them
// off PATH. need_postgres in tools/common.sh looks in the same places.
func findPostgres() (string, error) {
	debian, err := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if err != nil {
		return "", err
	}
	if len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	path, err := exec.LookPath("postgres")
	if err != nil {
		return "", errNoPostgres
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

// serverUser returns the user "nobody" if the tests run as root, because
// PostgreSQL refuses to run as root. Otherwise it returns nil, for no change.
func serverUser() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
