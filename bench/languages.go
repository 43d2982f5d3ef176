//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// catalogue is what the benchmark program of another language offers.
//
// That program is LANGUAGE/run. With no arguments, it installs what it needs and prints its catalogue. With GROUP
// CONTENDER URL, it runs that contender: for each workload name on its standard input, it prints one round's figures
// as a line of JSON. One process serves all the rounds, so that a JIT compiler has to warm up only once.
type catalogue struct {
	Versions string
	Groups   []category
}

// category is a set of contenders that compete for one kind of program, such as Python with asyncio.
type category struct {
	Name                   string
	Uncontended, Contended []string
}

func (c *comparison) runLanguage(language string) error {
	program := "./" + language + "/run"
	list := exec.Command(program)
	list.Stderr = os.Stderr
	out, err := list.Output()
	var offered catalogue
	if err == nil {
		err = json.Unmarshal(out, &offered)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	c.versions = append(c.versions, offered.Versions)
	for _, g := range offered.Groups {
		if err := c.runCategory(program, g); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) runCategory(program string, g category) (err error) {
	runners := map[string]*runner{}
	defer func() {
		for _, r := range runners {
			err = errors.Join(err, r.stop())
		}
	}()
	for _, step := range []struct {
		request string
		workload
	}{
		{"solo", workload{name: g.Name + ": solo", metrics: cycleMetrics[:1], contenders: g.Uncontended, rounds: 11}},
		{"wide", workload{name: g.Name + ": wide 64", metrics: cycleMetrics[:1], contenders: g.Uncontended, rounds: 11}},
		{"hot", workload{name: g.Name + ": hot", metrics: hotMetrics[:2], contenders: g.Contended, rounds: 11}},
	} {
		if err := c.runRounds(step.workload, func(contender string) (figures, error) {
			if runners[contender] == nil {
				r, err := startRunner(program, g.Name, contender, c.server.URL())
				if err != nil {
					return nil, err
				}
				runners[contender] = r
			}
			return runners[contender].round(step.request)
		}); err != nil {
			return err
		}
	}
	return nil
}

// runner is the process that serves one contender.
type runner struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

func startRunner(program string, args ...string) (*runner, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &runner{cmd, requests, json.NewDecoder(answers)}, cmd.Start()
}

func (r *runner) round(request string) (f figures, err error) {
	if _, err = fmt.Fprintln(r.requests, request); err == nil {
		err = r.answers.Decode(&f)
	}
	return f, err
}

func (r *runner) stop() error { return errors.Join(r.requests.Close(), r.cmd.Wait()) }
