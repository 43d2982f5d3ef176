//go:build linux

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

var languages = []string{"go", "python", "node", "java"}

// comparison is one run of lualock beside its peers.
type comparison struct {
	server        *redistest.Server
	wanted, peers *regexp.Regexp
	versions      []string
	results       []result
}

func runComparisons(wanted *regexp.Regexp, languages []string) error {
	peers, err := regexp.Compile(*onlyPeers)
	if err != nil {
		return err
	}
	server, err := redistest.Launch(redistest.Options{TLS: true})
	if err != nil {
		return err
	}
	defer server.Close()
	c := comparison{server: server, wanted: wanted, peers: peers}
	c.versions = []string{fmt.Sprintf("Redis %s, %d cores", server.Version(), runtime.NumCPU())}
	for _, language := range languages {
		if language == "go" {
			err = c.runGo()
		} else {
			err = c.runLanguage(language)
		}
		if err != nil {
			break
		}
	}
	printReport(os.Stdout, c.versions, c.results) // even after a failure, print what was measured
	if err != nil || *chart == "" {
		return err
	}
	return os.WriteFile(*chart, drawChart(c.results), 0o644)
}

// runGo gives each round of each contender a fresh process.
func (c *comparison) runGo() error {
	link, err := slowLink(c.server.Addr, 500*time.Microsecond)
	if err != nil {
		return err
	}
	c.versions = append(c.versions, goVersions())
	ca, cert, key := c.server.TLSFiles()
	for _, w := range workloads {
		addr := c.server.Addr
		if w.slowLink {
			addr = link
		} else if w.tls {
			addr = c.server.TLSAddr
		}
		if err := c.runRounds(w, func(contender string) (figures, error) {
			return runChild("trial", w.name, contender, addr, c.server.Addr, ca, cert, key)
		}); err != nil {
			return err
		}
	}
	return nil
}

func goVersions() string {
	versions := runtime.Version()
	info, _ := debug.ReadBuildInfo()
	for _, dep := range info.Deps {
		if strings.Contains(dep.Path, "red") && !strings.Contains(dep.Path, "mini") {
			versions += fmt.Sprintf(", %s %s", strings.TrimPrefix(dep.Path, "github.com/"), dep.Version)
		}
	}
	return versions
}

// runRounds measures a workload, unless the flags leave it out.
func (c *comparison) runRounds(w workload, runOne func(contender string) (figures, error)) error {
	if !c.wanted.MatchString(w.name) {
		return nil
	}
	w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(name string) bool { return name != ours && !c.peers.MatchString(name) })
	if *rounds > 0 {
		w.rounds = *rounds
	}
	log.Printf("%s: %d rounds", w.name, w.rounds)
	r := result{w, map[string][]figures{}}
	for range w.rounds {
		for _, i := range rand.Perm(len(w.contenders)) {
			contender := w.contenders[i]
			c.server.Do("FLUSHALL")
			f, err := runOne(contender)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", w.name, contender, err)
			}
			r.byContender[contender] = append(r.byContender[contender], f)
		}
	}
	c.results = append(c.results, r)
	return nil
}
