//go:build unix

package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

// A program is one of the guide's, built as it is printed, with a server of its own.
type program struct {
	*testing.T
	dir    string
	server *redistest.Server
}

func buildFromGuide(t *testing.T, heading string) program {
	p := program{T: t, server: Server(t), dir: t.TempDir()}
	_, section, _ := strings.Cut(readPage(t, filepath.Join(root, "docs/guide.md")), "\n## "+heading+"\n")
	block := goBlock.FindStringSubmatch(section)
	if block == nil {
		t.Fatalf("the guide has no program under %q", heading)
	}
	source := filepath.Join(p.dir, "main.go")
	OK(t, os.WriteFile(source, []byte(block[1]), 0o600))
	if out, err := exec.Command("go", "build", "-o", p.dir, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return p
}

// A process is a running copy of a program.
type process struct {
	*testing.T
	child Child
}

func (p program) start() process {
	cmd := exec.Command(filepath.Join(p.dir, "main"))
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "LUALOCK_URL="+p.server.URL())
	return process{p.T, StartChild(p.T, cmd)}
}

// says waits for a line that has each text in turn. It passes over other lines, such as the client's log.
func (p process) says(texts ...string) process {
	p.Helper()
	var skipped []string
	for len(texts) > 0 {
		if line := Receive(p, p.child.Lines); line == "" {
			p.Fatalf("the program ended without saying %q, after %q", texts[0], skipped)
		} else if strings.Contains(line, texts[0]) {
			texts = texts[1:]
		} else {
			skipped = append(skipped, line)
		}
	}
	return p
}

func (p process) exits(code int) {
	p.Helper()
	Equal(p, "what else the program said", Receive(p, p.child.Lines), "")
	_ = p.child.Wait()
	Equal(p, "the exit code", p.child.ProcessState.ExitCode(), code)
}

func TestTheGuidesCriticalSectionCountsEachCopyOnce(t *testing.T) {
	p := buildFromGuide(t, "Protect a critical section")
	client := Open(t, p.server.URL())
	gate := Acquire(t, client, "dev:counter")
	var copies []process
	for i := range 3 {
		copies = append(copies, p.start())
		AwaitWaiters(t, client, "dev:counter", i+1)
	}
	OK(t, gate.Release())
	for i, c := range copies {
		c.says(fmt.Sprint("the count is ", i+1)).exits(0)
	}
	NoKeys(t, p.server)
}

func TestTheGuidesJobIsNotRepeatedByALateCopy(t *testing.T) {
	p := buildFromGuide(t, "Run a job once")
	p.start().says("sending the report").exits(0)
	p.start().says("another copy has this run").exits(0)
}

func TestTheGuidesLeaderGivesWayAfterALossAndOnASignal(t *testing.T) {
	p := buildFromGuide(t, "Elect a leader")
	client := Open(t, p.server.URL())
	first := p.start().says("standing by", "leading")
	second := p.start().says("standing by")
	AwaitWaiters(t, client, "dev:leader", 1)

	OK(t, client.Revoke(context.Background(), "dev:leader", Inspect(t, client, "dev:leader").Holders[0].Token))
	second.says("leading")
	first.says("no longer leading", "standing by")
	AwaitWaiters(t, client, "dev:leader", 1)

	OK(t, second.child.Process.Signal(syscall.SIGTERM))
	second.says("no longer leading").exits(0)
	first.says("leading")
}

func TestTheGuidesStoreRefusesAStaleFence(t *testing.T) {
	p := buildFromGuide(t, "Write safely with a fence")
	for range 2 {
		p.start().says("wrote the price").exits(0)
	}
	fence, err := strconv.ParseInt(p.server.Do("HGET", "dev:product:7", "fence").(string), 10, 64)
	OK(t, err)
	// A fence is a time in microseconds, so this write is by a holder that comes an hour later.
	p.server.Do("HSET", "dev:product:7", "fence", fence+3600e6, "price", "later")
	p.start().says("refused").exits(1)
	Equal(t, "the price", p.server.Do("HGET", "dev:product:7", "price"), any("later"))
}
