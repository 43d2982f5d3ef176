package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	sentinelHeartbeat = 2 * time.Second
	// secondOpinion is how long the first Sentinel to answer waits for others, in case it is out of date.
	secondOpinion = 250 * time.Millisecond
	// viewLifetime is how long we keep a master that no Sentinel names any more,
	// when a live majority names another with a lower epoch. A lower epoch is usually
	// out of date, but Sentinels that are set up afresh count from 0 again.
	viewLifetime = 30 * time.Second
	// settlingTime is how long a Sentinel must keep to a view before it counts in that majority.
	// One that has just restarted repeats what it knew before, until the others tell it better.
	settlingTime = 10 * time.Second
)

// view is the master that one Sentinel named, and when.
type view struct {
	master string
	heard  time.Time
	since  time.Time // it has named this master from then on, without a break
}

// isLive reports whether the Sentinel still stands by its view. One that lives answers at every
// heartbeat. One that is dead or cut off might have learnt better by now, so it has no say.
func (v view) isLive(now time.Time) bool { return now.Sub(v.heard) < 2*sentinelHeartbeat }

func (v view) isSettled() bool { return v.heard.Sub(v.since) >= settlingTime }

// sentinels is the topology of a master that Sentinels watch. It listens to all
// of them, since any one may be dead or cut off, and believes the highest epoch.
type sentinels struct {
	router *Router
	watch  sync.Once

	mu        sync.RWMutex // guards the rest
	master    string
	epoch     uint64
	confirmed time.Time
	trustAt   time.Time        // when master may be used, if few have answered
	views     map[string]view  // by the Sentinel's address
	outcomes  map[string]error // of the latest question to each Sentinel
}

func (s *sentinels) locate(string) (string, error) {
	s.watch.Do(func() {
		s.views, s.outcomes = map[string]view{}, map[string]error{}
		for _, addr := range s.router.cfg.Addrs {
			s.router.background(func() { s.follow(addr) })
		}
	})
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.master != "" && (s.trustAt.IsZero() || time.Now().After(s.trustAt)) {
		return s.master, nil
	}
	var fault error
	for _, addr := range s.router.cfg.Addrs {
		err := s.outcomes[addr]
		if err == nil {
			return "", errLocating
		}
		if fault == nil || !isPermanent(fault) {
			fault = err
		}
	}
	return "", fault
}

func (s *sentinels) masters() ([]string, error) {
	addr, err := s.locate("")
	if err != nil {
		return nil, err
	}
	return []string{addr}, nil
}

// The Sentinels announce every change, so a server's word adds nothing.
func (s *sentinels) moved(int, string) {}
func (s *sentinels) suspect()          {}

// follow stays in touch with one Sentinel until the Router closes.
func (s *sentinels) follow(addr string) {
	for failures := 0; ; failures++ {
		began := time.Now()
		err := s.listen(addr)
		if time.Since(began) > sentinelHeartbeat {
			failures = 0
		}
		pause := Backoff(failures, s.router.cfg.Timeout)
		if isPermanent(err) {
			pause = time.Second // a Sentinel that refuses SUBSCRIBE is still asked this often
		}
		if !sleep(s.router.ctx, pause) {
			return
		}
	}
}

// listen asks for the master at once, at each +switch-master and at each
// heartbeat. The message itself is not used, as it has no epoch.
func (s *sentinels) listen(addr string) error {
	questions, err := s.dial(addr)
	if err != nil {
		return s.failed(addr, err)
	}
	defer questions.Close()
	if err := s.ask(addr, questions); err != nil {
		return err
	}
	announcements, err := s.dial(addr)
	if err != nil {
		return err
	}
	service := s.router.cfg.Service
	ended := subscribe(s.router.ctx, announcements, Subscription{
		Channel:   "+switch-master",
		Heartbeat: sentinelHeartbeat,
		Message: func(message string) {
			if strings.HasPrefix(message, service+" ") {
				_ = s.ask(addr, questions) // the next heartbeat meets the same fault
			}
		},
		Confirmed: func() bool {
			err = s.ask(addr, questions)
			return err == nil
		},
	})
	return errors.Join(err, ended)
}

func (s *sentinels) dial(addr string) (redis.Conn, error) {
	ctx, cancel := context.WithTimeout(s.router.ctx, s.router.cfg.Timeout)
	defer cancel()
	return dialWithin(ctx, s.router.cfg.DialSentinel, addr)
}

// ask reads the epoch before the address, so that the address is at least that new.
func (s *sentinels) ask(addr string, conn redis.Conn) error {
	ctx, cancel := context.WithTimeout(s.router.ctx, s.router.cfg.Timeout)
	defer cancel()
	service := s.router.cfg.Service
	about, err := redis.StringMap(redis.DoContext(conn, ctx, "SENTINEL", "MASTER", service))
	if err != nil {
		return s.failed(addr, err)
	}
	// During a failover, only this command has the promoted replica already.
	master, err := redis.Strings(redis.DoContext(conn, ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service))
	if err != nil {
		return s.failed(addr, err)
	}
	epoch, err := strconv.ParseUint(about["config-epoch"], 10, 64)
	if err != nil || len(master) != 2 {
		return s.failed(addr, errors.New("the reply is malformed"))
	}
	s.heard(addr, net.JoinHostPort(master[0], master[1]), epoch)
	return nil
}

func (s *sentinels) heard(addr, master string, epoch uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, former := time.Now(), s.master
	since := now
	if last := s.views[addr]; last.master == master && last.isLive(now) {
		since = last.since
	}
	s.views[addr] = view{master: master, heard: now, since: since}
	switch {
	case former == "":
		s.trustAt = now.Add(secondOpinion)
		s.master, s.epoch, s.confirmed = master, epoch, now
	case epoch > s.epoch, now.Sub(s.confirmed) > viewLifetime && s.majorityNames(master, now):
		s.master, s.epoch, s.confirmed = master, epoch, now
	case master == former && epoch == s.epoch:
		s.confirmed = now
	}
	s.record(addr, nil)
	if former != "" && former != s.master {
		s.router.retire(former)
	}
}

func (s *sentinels) majorityNames(master string, now time.Time) bool {
	n := 0
	for _, v := range s.views {
		if v.master == master && v.isLive(now) && v.isSettled() {
			n++
		}
	}
	return 2*n > len(s.router.cfg.Addrs)
}

func (s *sentinels) failed(addr string, err error) error {
	if Code(err) == "NOAUTH" {
		err = fmt.Errorf("%w (a Sentinel's login goes in the URL's sentinel_username and sentinel_password)", err)
	}
	err = fmt.Errorf("ask the Sentinel %s for the master %q: %w", addr, s.router.cfg.Service, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.views, addr)
	s.record(addr, err)
	return err
}

func (s *sentinels) record(addr string, outcome error) {
	s.outcomes[addr] = outcome
	if s.master != "" && len(s.outcomes) == len(s.router.cfg.Addrs) {
		s.trustAt = time.Time{}
	}
}
