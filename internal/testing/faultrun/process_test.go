//go:build unix

package faultrun

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

const workerNiceness = 5

// A process is a worker as the test sees it, across all its restarts. One fault at a time owns it.
type process struct {
	orders  orders
	journal journal
	network *redistest.Network

	cmd        *exec.Cmd // nil while the worker is not running
	input      io.WriteCloser
	ended      chan error   // gets the result of cmd.Wait
	complaints bytes.Buffer // owned by cmd until it has ended
}

func newProcess(t *testing.T, o orders, j journal, network *redistest.Network, urls []string) *process {
	o.CAFile = network.CAFile
	p := &process{orders: o, journal: j, network: network}
	p.setURLs(urls)
	must(t, p.start())
	t.Cleanup(func() { report(t, p.kill()) })
	return p
}

// setURLs takes URLs that name the servers. It has no effect on a worker that is running.
func (p *process) setURLs(urls []string) {
	p.orders.URLs = nil
	for _, url := range urls {
		p.orders.URLs = append(p.orders.URLs, p.network.URL(url))
	}
}

func (p *process) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p.orders.Seed++ // a restarted worker makes different random choices
	text, err := json.Marshal(p.orders)
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), ordersEnv+"="+string(text), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Stdout, cmd.Stderr = p.journal.file, &p.complaints
	// Give the worker a process group of its own. If the test dies while the worker is paused, the kernel then sends it SIGHUP.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// When CPU is short, the workers must slow down first. If the proxies did, every worker
	// would time out and dial again, and that load would keep the proxies slow for good.
	_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, workerNiceness) // refused if the test is nicer still
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	p.cmd, p.ended = cmd, ended
	return nil
}

// checkAlive fails if the worker has ended by itself, as after a panic.
func (p *process) checkAlive() error {
	if p.cmd == nil || len(p.ended) == 0 {
		return nil
	}
	return errors.Join(errors.New("a worker ended by itself"), p.wait())
}

func (p *process) signal(s syscall.Signal) error {
	if p.cmd == nil {
		return errors.New("the worker is not running")
	}
	return syscall.Kill(-p.cmd.Process.Pid, s) // its guests are in its group
}

func (p *process) order(e errand) error { return json.NewEncoder(p.input).Encode(e) }

// kill fails if the worker had died of something else, such as a data race.
func (p *process) kill() error {
	if p.cmd == nil {
		return nil
	}
	_ = p.signal(syscall.SIGKILL) // wait tells of a process that had ended
	err := p.wait()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL && p.complaints.Len() == 0 {
		return nil
	}
	return errors.Join(errors.New("a worker ended before it was killed"), err)
}

// stop has the worker release its locks and close its client. One that hangs prints its stacks.
func (p *process) stop() error {
	if p.cmd == nil {
		return nil
	}
	worker := p.cmd.Process
	defer time.AfterFunc(patience, func() { _ = worker.Signal(syscall.SIGQUIT) }).Stop()
	return errors.Join(p.input.Close(), p.wait())
}

func (p *process) wait() error {
	err := <-p.ended
	p.cmd = nil
	if err != nil {
		return fmt.Errorf("worker %d: %w\n%s", p.orders.Worker, err, &p.complaints)
	}
	return nil
}

// report fails the test on an error. Unlike must, it may be called from any goroutine.
func report(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
