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

// Each other language has a program, LANGUAGE/run. With no arguments it installs what it lacks
// and prints its catalogue. With GROUP CONTENDER URL it serves that contender: it reads the name of
// a workload from each line of its input, and prints one round's figures as a line of JSON.
// The process lasts for all the rounds, so that a runtime that compiles as it runs warms up once.
type catalogue struct {
	Versions string
	Groups   []group
}

// group is the contenders that compete for one kind of program, such as Python with asyncio.
type group struct {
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
		if err := c.runGroup(program, g); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) runGroup(program string, g group) (err error) {
	workers := map[string]*worker{}
	defer func() {
		for _, w := range workers {
			err = errors.Join(err, w.stop())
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
			if workers[contender] == nil {
				w, err := startWorker(program, g.Name, contender, c.server.URL())
				if err != nil {
					return nil, err
				}
				workers[contender] = w
			}
			return workers[contender].round(step.request)
		}); err != nil {
			return err
		}
	}
	return nil
}

// worker is the process that serves one contender.
type worker struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

func startWorker(program string, args ...string) (*worker, error) {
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
	return &worker{cmd, requests, json.NewDecoder(answers)}, cmd.Start()
}

func (w *worker) round(request string) (f figures, err error) {
	if _, err = fmt.Fprintln(w.requests, request); err == nil {
		err = w.answers.Decode(&f)
	}
	return f, err
}

func (w *worker) stop() error { return errors.Join(w.requests.Close(), w.cmd.Wait()) }
