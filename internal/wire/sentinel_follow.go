package wire

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// rosterInterval is how often a Sentinel is asked for its peers, unless there is a sign of change.
	rosterInterval = 30 * time.Second
	// pollInterval is how often a Sentinel that refuses something is asked again.
	pollInterval = time.Second
	// A Sentinel that has not answered for absentAfter is dialled only once every absentPause, as long as the other
	// Sentinels would tell us of a failover.
	absentAfter = 10 * time.Second
	absentPause = 15 * time.Second
)

var errStranger = errors.New("it is not one of the Sentinels that watch our master")

// follower keeps the connections to one member. Its goroutine owns it. The subscription's callbacks also use it,
// but they run one at a time while that goroutine waits.
type follower struct {
	*sentinels
	member    *member
	questions redis.Conn
	answered  time.Time // when the Sentinel last gave a report

	changeSigns changeSigns   // as they were at the latest report
	rosterDue   time.Time     // zero if the roster is to be read at once
	rosterFrom  time.Time     // no roster is read before then, because the last try failed
	rosterPause time.Duration // grows with each such failure in a row
	deniesList  bool          // it refuses SENTINEL SENTINELS; we ask only once, to keep its ACL LOG clean
	deniesID    bool
}

// changeSigns are values that change when the group of Sentinels may have changed. The number of peers is not
// enough, since one Sentinel can replace another between two heartbeats.
type changeSigns struct {
	peers      string
	departures uint64
}

// follow runs until the member is forgotten, or the Router closes.
func (s *sentinels) follow(m *member) {
	f := &follower{sentinels: s, member: m, answered: time.Now()}
	for failures := 0; ; failures++ {
		for s.isRedundant(m) {
			if !sleep(m.ctx, secondOpinionWait) {
				return
			}
			f.answered = time.Now()
		}
		began := time.Now()
		err := f.listen()
		if time.Since(began) > sentinelHeartbeat {
			failures = 0
		}
		if !m.isSeed && f.isDenied(err) || !f.pause(failures, err) {
			return
		}
	}
}

// isDenied reports whether a learnt Sentinel has refused our login or a command. We then cannot check that it
// belongs to the group.
func (f *follower) isDenied(err error) bool {
	return f.deniesList || slices.Contains([]string{"NOAUTH", "WRONGPASS", "NOPERM"}, Code(err))
}

// pause waits until it is time to dial again. It reports false if the member was forgotten or the Router closed.
func (f *follower) pause(failures int, err error) bool {
	pause := Backoff(failures, f.router.cfg.Timeout)
	if isPermanent(err) || errors.Is(err, errStranger) {
		pause = pollInterval
	}
	for end := time.Now().Add(absentPause); sleep(f.member.ctx, pause); pause = pollInterval {
		if time.Since(f.answered) < absentAfter || time.Now().After(end) || !f.canDoWithout(f.member) {
			return true
		}
	}
	return false
}

// listen asks for the master at once, at each +switch-master and at each
// heartbeat. The message itself is not used, as it has no epoch.
func (f *follower) listen() (err error) {
	if f.questions, err = f.dial(); err != nil {
		return f.failed(f.member, err)
	}
	defer f.questions.Close()
	if err := f.greet(); err != nil {
		return err
	}
	announcements, err := f.dial()
	if err != nil {
		return err
	}
	goOn := func() bool {
		if err = f.ask(); err == nil {
			err = f.learnIfDue()
		}
		return err == nil && !f.isRedundant(f.member)
	}
	ended := subscribe(f.member.ctx, announcements, Subscription{
		Channel:   "+switch-master",
		Heartbeat: sentinelHeartbeat,
		Message: func(message string) {
			if strings.HasPrefix(message, f.router.cfg.Service+" ") {
				_ = f.ask() // the next heartbeat meets the same fault
			}
		},
		Confirmed: goOn,
	})
	if err != nil || !isPermanent(ended) {
		return errors.Join(err, ended)
	}
	// The Sentinel refuses SUBSCRIBE. Poll it for a while, and then connect again.
	for range rosterInterval / pollInterval {
		if !sleep(f.member.ctx, pollInterval) || !goOn() {
			break
		}
	}
	return err
}

func (f *follower) dial() (redis.Conn, error) {
	ctx, cancel := context.WithTimeout(f.member.ctx, f.router.cfg.Timeout)
	defer cancel()
	return dialWithin(ctx, f.router.cfg.DialSentinel, f.member.addr)
}

func (f *follower) do(args ...any) (any, error) {
	ctx, cancel := context.WithTimeout(f.member.ctx, f.router.cfg.Timeout)
	defer cancel()
	return redis.DoContext(f.questions, ctx, "SENTINEL", args...)
}

// greet is the first exchange on a new connection. The address may lead to a different Sentinel than last time, so
// its roster must show that it belongs to our group. A seed is exempt if we have no means to check it, or if too
// few other Sentinels confirm the master.
func (f *follower) greet() error {
	f.rosterDue = time.Time{}
	if f.member.isSeed && (f.deniesList || !f.mayDoubt(f.member)) {
		return f.ask() // its roster is read when the subscription has begun
	}
	r, err := f.readRoster()
	if err == nil && !f.recognises(f.member, r) {
		err = errStranger
	}
	if err != nil {
		return f.failed(f.member, err)
	}
	f.identify(f.member, r.id)
	if err := f.ask(); err != nil {
		return err
	}
	f.acceptRoster(r)
	return nil
}

// ask asks the Sentinel for the master, and records its report. It reads the epoch before the address. So if a
// failover comes in between, an old address is never paired with the new epoch.
func (f *follower) ask() error {
	service := f.router.cfg.Service
	about, err := redis.StringMap(f.do("MASTER", service))
	if err != nil {
		return f.failed(f.member, err)
	}
	// During a failover, only this command has the promoted replica already.
	master, err := redis.Strings(f.do("GET-MASTER-ADDR-BY-NAME", service))
	if err != nil {
		return f.failed(f.member, err)
	}
	epochText, hasEpoch := about["config-epoch"]
	epoch, err := strconv.ParseUint(epochText, 10, 64)
	if hasEpoch && err != nil || len(master) != 2 {
		return f.failed(f.member, errors.New("the reply is malformed"))
	}
	if now := (changeSigns{about["num-other-sentinels"], f.departures.Load()}); now != f.changeSigns {
		f.changeSigns, f.rosterDue = now, time.Time{}
	}
	f.answered = time.Now()
	f.heard(f.member, report{master: net.JoinHostPort(master[0], master[1]), epoch: epoch, noEpoch: !hasEpoch})
	return nil
}

// learnIfDue reads the Sentinel's roster, if it is time to. It returns an error only if the connection is broken.
func (f *follower) learnIfDue() error {
	if now := time.Now(); f.deniesList || now.Before(f.rosterDue) || now.Before(f.rosterFrom) {
		return nil
	}
	r, err := f.readRoster()
	if err == nil {
		f.recognises(f.member, r) // we listen to it either way, but must know if the URL has moved
	}
	f.identify(f.member, r.id)
	if err != nil {
		// A proxy in front of the Sentinel may hang up on this command every time. We must still be able to listen, so the
		// pause before the next try grows. A single failure is more often a broken connection, so the first pause is short.
		f.rosterPause = min(max(4*f.rosterPause, sentinelHeartbeat), rosterInterval)
		f.rosterFrom = time.Now().Add(f.rosterPause)
		return f.questions.Err()
	}
	f.acceptRoster(r)
	return nil
}

func (f *follower) acceptRoster(r roster) {
	f.rosterDue = time.Now().Add(rosterInterval)
	f.rosterFrom, f.rosterPause = time.Time{}, 0
	f.learn(f.member, r.peers)
}

func (f *follower) readRoster() (r roster, err error) {
	entries, err := redis.Values(f.do("SENTINELS", f.router.cfg.Service))
	if err != nil {
		f.deniesList = isDenial(err)
		return roster{}, err
	}
	for _, entry := range entries {
		about, _ := redis.StringMap(entry, nil)
		// A Sentinel gives port 0 to a peer whose address another one has taken.
		if about["runid"] != "" && about["ip"] != "" && about["port"] != "0" {
			down := slices.Contains(strings.Split(about["flags"], ","), "s_down")
			r.peers = append(r.peers, peer{net.JoinHostPort(about["ip"], about["port"]), about["runid"], down})
		}
	}
	if !f.deniesID {
		r.id, err = redis.String(f.do("MYID"))
		if f.deniesID = isDenial(err); err != nil && !f.deniesID {
			return roster{}, err
		}
	}
	return r, nil
}

// isDenial reports whether a Sentinel does not have a command, or does not let us use it.
func isDenial(err error) bool {
	return Code(err) == "NOPERM" || Code(err) == "ERR" && !strings.Contains(err.Error(), "No such master")
}
