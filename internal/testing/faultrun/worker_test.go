//go:build unix

package faultrun

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/rpc"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/lualock/lualock"
)

const (
	ordersEnv = "LUALOCK_FAULTRUN_WORKER"

	commandTimeout = 750 * time.Millisecond
)

// orders tell a worker process what to do. Its standard output is the journal.
type orders struct {
	Worker   int
	Seed     uint64
	URLs     []string // of its proxies; several make a quorum
	CAFile   string   // if they use TLS
	Replicas int
	Soak     bool
	Mixed    bool   // clients in other languages take part
	Services string // the address of the Store, the Operator and the Traps

	Swap *scriptSwap // breaks the library on purpose
}

func (o orders) quorum() bool { return len(o.URLs) > 1 }

func (o orders) jobs() (jobs []job) {
	for _, j := range allJobs {
		if o.quorum() && j.needsOneServer() {
			continue
		}
		// A quorum has no queue. A brisk job would take its lock back before the others had polled.
		if o.Soak && j.brisk && !o.quorum() {
			j.rest, j.work, j.revokeIn = j.rest/soakSpeedUp, j.work/soakSpeedUp, j.revokeIn*soakSpeedUp/4
		}
		jobs = append(jobs, j)
	}
	if o.Soak && !o.quorum() {
		jobs = append(jobs, crowd()...)
	}
	for _, driver := range o.guests() {
		jobs = append(jobs, guestJobs(driver.Name)...)
	}
	return jobs
}

// open gives a worker without TLS no dial option, since any would turn direct I/O off.
func (o orders) open(opts ...lualock.ClientOption) (*lualock.Client, error) {
	opts = append(opts, lualock.WithCommandTimeout(commandTimeout), lualock.WithLogger(quiet),
		lualock.WithDefaults(lualock.WithLabel(strconv.Itoa(o.Worker)), lualock.WithMinReplicas(o.Replicas)))
	if o.CAFile != "" {
		config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		authority, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs.AppendCertsFromPEM(authority)
		opts = append(opts, lualock.WithTLSConfig(config))
	}
	switch {
	case o.Swap != nil:
		return lualock.New(o.Swap.pool(o.URLs[0]), opts...)
	case o.quorum():
		return lualock.OpenQuorum(o.URLs, opts...)
	default:
		return lualock.Open(o.URLs[0], opts...)
	}
}

var quiet = slog.New(slog.NewTextHandler(io.Discard, nil))

// A worker is shared by its jobs, and does not change.
type worker struct {
	orders
	main     *lualock.Client
	spare    *lualock.Client   // for the lone job, and for the rival in a race of Resumes
	visiting map[string]*guest // by driver
	services *rpc.Client
	journal  journal
}

// beWorker runs the jobs until standard input ends, as it also does if the test dies.
func beWorker(text string) (err error) {
	w := &worker{journal: journal{os.Stdout}}
	if err = json.Unmarshal([]byte(text), &w.orders); err != nil {
		return err
	}
	if w.main, err = w.open(); err != nil {
		return err
	}
	if w.spare, err = w.open(); err != nil {
		return err
	}
	if w.services, err = rpc.Dial("tcp", w.Services); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	w.inviteGuests(ctx)
	var loops sync.WaitGroup
	for i, j := range w.jobs() {
		loops.Add(1)
		go func() {
			defer loops.Done()
			for random := rand.New(rand.NewPCG(w.Seed, uint64(i))); ctx.Err() == nil; {
				w.takeTurn(ctx, j, random)
			}
		}()
	}
	err = w.runErrands(ctx)
	stop()
	loops.Wait()
	return errors.Join(err, w.main.Close(), w.spare.Close(), w.dismissGuests())
}

// An errand is an order to a running worker. Exactly one of its fields is set.
type errand struct {
	Flood  *flood
	Ambush *ambush
}

// runErrands carries out the orders on standard input, until that ends.
func (w *worker) runErrands(ctx context.Context) error {
	for input := json.NewDecoder(os.Stdin); ; {
		var e errand
		if err := input.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if e.Flood != nil {
			w.runFlood(ctx, *e.Flood)
		} else if err := w.runAmbush(ctx, *e.Ambush); err != nil {
			return err
		}
	}
}

func (w *worker) call(method string, args, reply any) {
	if err := w.services.Call(method, args, reply); err != nil {
		panic(err)
	}
}
