//go:build linux

// Bench measures lualock beside the other lock libraries of each language, on a Redis
// of its own. The contenders take turns in shuffled short rounds, so that a noisy
// machine treats them alike. It then measures the Go client alone, under more load
// than it can serve. Run it with make bench.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime/pprof"
	"slices"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/wire"
)

var (
	part          = flag.String("part", "", "run only this `part`: overload, ordinary, or one language of that (go, python, node or java)")
	onlyWorkloads = flag.String("workloads", "", "run only the workloads that match this `regexp`")
	onlyPeers     = flag.String("contenders", "", "run only lualock and the contenders that match this `regexp`")
	rounds        = flag.Int("rounds", 0, "run this many rounds of each workload, in place of its own number")
	chart         = flag.String("chart", "", "draw the ratios in this SVG `file`")
	profile       = flag.String("cpuprofile", "", "write the CPU profile of lualock's last trial to this `file`")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := runAll
	switch flag.Arg(0) {
	case "trial":
		run = runTrial
	case "overload-trial":
		run = runOverloadTrial
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func runAll() error {
	wanted, err := regexp.Compile(*onlyWorkloads)
	if err != nil {
		return err
	}
	switch {
	case *part == "overload":
		return runOverload(wanted)
	case *part == "ordinary":
		return runComparisons(wanted, languages)
	case slices.Contains(languages, *part):
		return runComparisons(wanted, []string{*part})
	case *part != "":
		return fmt.Errorf("-part must be ordinary, overload or one of %v, not %q", languages, *part)
	}
	if err := runComparisons(wanted, languages); err != nil {
		return err
	}
	return runOverload(wanted)
}

// runChild runs a trial in a fresh process.
func runChild(args ...string) (f figures, err error) {
	cmd := exec.Command(os.Args[0], append([]string{"-cpuprofile", *profile}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &f)
	}
	return f, err
}

// startProfile does nothing unless a profile was asked for.
func startProfile() (stop func(), err error) {
	if *profile == "" {
		return func() {}, nil
	}
	file, err := os.Create(*profile)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	return pprof.StopCPUProfile, err
}

// runTrial is the child: trial WORKLOAD CONTENDER ADDR SERVER CA CERT KEY.
func runTrial() error {
	w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == flag.Arg(1) })]
	admin, err := redis.Dial("tcp", flag.Arg(4))
	if err != nil {
		return err
	}
	if flag.Arg(2) == ours {
		stopProfile, err := startProfile()
		if err != nil {
			return err
		}
		defer stopProfile()
	}
	t := trial{variant: w.variant, contender: flag.Arg(2), connect: contenders[flag.Arg(2)], addr: flag.Arg(3), admin: admin}
	if w.tls {
		if t.tlsConfig, err = loadTLS(flag.Arg(5), flag.Arg(6), flag.Arg(7)); err != nil {
			return err
		}
	}
	f, err := w.run(t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(f)
}

// loadTLS returns the one configuration that every contender uses.
func loadTLS(ca, cert, key string) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(cert, key)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	return config, errors.Join(err, wire.AddAuthorities(config.RootCAs, ca))
}
