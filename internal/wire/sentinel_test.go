//go:build go1.25

package wire

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"
)

// group is made-up Sentinels that list each other. Each one's ID is its host, and its port is 1.
// The world's lock guards the fields.
type group struct {
	w       *world
	hosts   []string
	reports map[string]report
	refuses map[string]error // by command, or by subcommand of SENTINEL
}

func (w *world) startGroup(master string, epoch uint64, hosts ...string) *group {
	g := &group{w: w, reports: map[string]report{}, refuses: map[string]error{}}
	g.add(master, epoch, hosts...)
	return g
}

func (g *group) add(master string, epoch uint64, hosts ...string) {
	g.w.change(func() { g.hosts = append(g.hosts, hosts...) })
	g.tell(report{master: master, epoch: epoch}, hosts...)
	for _, host := range hosts {
		g.w.point(host+":1", g.sentinel(host))
	}
}

// tell has these Sentinels give that report from now on.
func (g *group) tell(r report, hosts ...string) {
	g.w.change(func() {
		for _, host := range hosts {
			g.reports[host] = r
		}
	})
}

func (g *group) sentinel(host string) server {
	return func(cmd []string) any {
		if err := cmp.Or(g.refuses[cmd[0]], g.refuses[cmd[1]]); err != nil {
			return err
		}
		r := g.reports[host]
		switch cmd[1] {
		case "MASTER":
			if r.noEpoch {
				return []any{}
			}
			return []any{"config-epoch", fmt.Sprint(r.epoch), "num-other-sentinels", fmt.Sprint(len(g.hosts) - 1)}
		case "GET-MASTER-ADDR-BY-NAME":
			return []any{r.master, "1"}
		case "MYID":
			return host
		case "SENTINELS":
			return g.peersOf(host)
		}
		return []any{"subscribe", cmd[1], 1}
	}
}

// Like a real Sentinel, it never forgets a peer, and calls one healthy if anything answers at its address.
func (g *group) peersOf(host string) (peers []any) {
	for _, other := range g.hosts {
		flags := "sentinel"
		if g.w.servers[other+":1"] == nil {
			flags = "s_down,sentinel"
		}
		if other != host {
			peers = append(peers, []any{"ip", other, "port", "1", "runid", other, "flags", flags})
		}
	}
	return peers
}

// openSentinels returns a Router that has had time to learn the group.
func (w *world) openSentinels(seeds ...string) *Router {
	r := w.open("main", seeds...)
	mastersOf(r)
	time.Sleep(2 * sentinelHeartbeat)
	return r
}

func wantMasterAfter(t *testing.T, r *Router, d time.Duration, want string) {
	t.Helper()
	time.Sleep(d)
	expect(t, "the master", mastersOf(r), want+":1")
}

const aBeat, long = sentinelHeartbeat + time.Second, 5 * time.Minute

func TestAClientOutlivesEverySentinelAndForgetsThoseThatHaveGone(t *testing.T) {
	for name, refusal := range map[string]error{"with IDs": nil, "before Redis 6.2": redis.Error("ERR Unknown sentinel subcommand")} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				g := w.startGroup("old", 0, "a", "b", "c")
				g.refuses["MYID"] = refusal
				r := w.openSentinels("a:1")
				g.add("old", 0, "x", "y", "z")
				time.Sleep(aBeat)
				w.kill("a:1", "b:1", "c:1")
				g.tell(report{master: "new", epoch: 1}, "z")
				wantMasterAfter(t, r, aBeat, "new")

				g.tell(report{master: "new", epoch: 1}, "x", "y")
				time.Sleep(forgetAfter + 2*rosterInterval)
				dials, commands := w.watch(time.Minute)
				expect(t, "dials to the learnt Sentinels", dials["b:1"]+dials["c:1"]+dials["x:1"], 0)
				atMost(t, "dials to the URL's Sentinel", dials["a:1"], 4)
				atMost(t, "commands beside the heartbeats", count(commands, "SENTINELS")+count(commands, "MYID"), 12)
				expect(t, "log lines", w.logged(""), 0)

				// The dead do not block the living, who have been set up afresh.
				g.tell(report{master: "afresh"}, "x", "y")
				w.kill("z:1")
				wantMasterAfter(t, r, viewLifetime+aBeat, "afresh")
			})
		})
	}
}

func TestASentinelWithTwoAddressesIsFollowedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.startGroup("old", 0, "a", "b")
		w.point("name-a:1", g.sentinel("a"))
		w.point("name-b:1", g.sentinel("b"))
		w.openSentinels("name-a:1", "name-b:1")
		expect(t, "connections", w.connected(), "name-a:1 name-b:1")
		w.kill("name-a:1")
		time.Sleep(aBeat)
		expect(t, "connections once a name has failed", w.connected(), "a:1 name-b:1")
	})
}

func TestASentinelWithTwoAddressesHasOneVote(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.startGroup("new", 1, "a", "b", "c")
		w.point("name-c:1", g.sentinel("c"))
		r := w.openSentinels("a:1", "c:1", "name-c:1")
		g.tell(report{master: "old"}, "c")
		w.kill("a:1", "b:1")
		wantMasterAfter(t, r, long, "new")
	})
}

func TestAStaleSentinelCannotMakeItselfAMajority(t *testing.T) {
	t.Run("by bringing in others", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			w.startGroup("new", 1, "a", "b")
			r := w.openSentinels("a:1", "b:1", "c:1")
			w.startGroup("old", 0, "c", "x", "y", "z")
			time.Sleep(rosterInterval)
			w.kill("a:1", "b:1")
			wantMasterAfter(t, r, long, "new")
		})
	})
	t.Run("by outliving the others", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			g := w.startGroup("new", 1, "a", "b", "c")
			r := w.openSentinels("a:1", "b:1", "c:1")
			w.kill("a:1", "b:1")
			time.Sleep(long)
			g.tell(report{master: "old"}, "c")
			wantMasterAfter(t, r, long, "new")
		})
	})
}

func TestAStrangerAtASentinelsAddressIsNotBelieved(t *testing.T) {
	for name, seeds := range map[string][]string{"a learnt one": {"a:1"}, "one in the URL": {"a:1", "b:1", "c:1"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.startGroup("ours", 0, "a", "b", "c")
				r := w.openSentinels(seeds...)
				w.kill("c:1")
				w.point("c:1", w.startGroup("theirs", 9, "x", "y").sentinel("x"))
				wantMasterAfter(t, r, long, "ours")
			})
		})
	}
}

func TestANewGroupBehindTheURLsNameReplacesTheOldOneForGood(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := w.startGroup("old", 9, "a", "b", "c")
		w.point("name:1", old.sentinel("a"))
		r := w.openSentinels("name:1")
		wantMasterAfter(t, r, aBeat, "old") // by which time it has learnt the others
		w.kill("name:1", "a:1", "b:1", "c:1")
		x := w.startGroup("new", 0, "x", "y", "z").sentinel("x")
		w.point("name:1", x)
		wantMasterAfter(t, r, viewLifetime+aBeat, "new")
		s := r.topology.(*sentinels)
		s.mu.RLock()
		expect(t, "an old Sentinel is known", slices.ContainsFunc(s.learnt, func(m *member) bool { return m.addr == "b:1" }), false)
		s.mu.RUnlock()
		w.point("b:1", old.sentinel("b"))
		w.kill("name:1") // only then does the client listen to those that it has learnt
		wantMasterAfter(t, r, 2*aBeat, "new")
		w.point("name:1", x)
		wantMasterAfter(t, r, long, "new")
		expect(t, "connections", w.connected(), "name:1")
	})
}

func TestHearingNoSentinelIsLoggedOnceAndForgetsNone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.startGroup("old", 0, "a", "b")
		r := w.openSentinels("a:1")
		w.kill("a:1", "b:1")
		wantMasterAfter(t, r, long, "old")
		expect(t, "warnings", w.logged("no Sentinel confirms"), 1)
		g.tell(report{master: "new", epoch: 1}, "b")
		w.point("b:1", g.sentinel("b"))
		wantMasterAfter(t, r, aBeat, "new")
		expect(t, "notes of the end", w.logged("the master again"), 1)
		expect(t, "log lines", w.logged(""), 2)
	})
}

func TestEachSentinelDeniesLearningOnlyOnce(t *testing.T) {
	for _, denied := range []string{"SENTINELS", "MYID"} {
		inWorld(t, func(t *testing.T, w *world) {
			g := w.startGroup("old", 0, "a", "b")
			g.refuses["MYID"], g.refuses[denied] = redis.Error("NOPERM no"), redis.Error("NOPERM no")
			r := w.openSentinels("a:1", "b:1")
			w.kill("a:1")
			w.point("a:1", g.sentinel("a"))
			g.tell(report{master: "new", epoch: 1}, "a")
			wantMasterAfter(t, r, long, "new")
			w.change(func() {
				expect(t, "denials", count(w.commands, "SENTINEL "+denied), 2)
				expect(t, "questions for an ID", count(w.commands, "MYID") > 0, denied == "MYID")
			})
		})
	}
}

func TestASentinelThatRefusesOrHangsUpOnAnExtraIsStillFollowed(t *testing.T) {
	for command, refusal := range map[string]error{"SUBSCRIBE": redis.Error("NOPERM no"), "SENTINELS": io.EOF} {
		inWorld(t, func(t *testing.T, w *world) {
			g := w.startGroup("old", 0, "a")
			g.refuses[command] = refusal
			r := w.openSentinels("a:1")
			dials, _ := w.watch(time.Minute)
			atMost(t, "dials in a minute", dials["a:1"], 6)
			g.tell(report{master: "new", epoch: 1}, "a")
			wantMasterAfter(t, r, aBeat, "new")
		})
	}
}

func TestWithoutEpochsALiveMajorityIsFollowedAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.startGroup("", 0, "a", "b", "c")
		names := func(master, hosts string) { g.tell(report{master: master, noEpoch: true}, strings.Fields(hosts)...) }
		names("first", "a b c")
		r := w.openSentinels("a:1", "b:1", "c:1")
		names("second", "a")
		wantMasterAfter(t, r, long, "first")
		names("second", "b")
		wantMasterAfter(t, r, aBeat, "second")
		w.kill("a:1", "b:1")
		wantMasterAfter(t, r, long, "second")
		expect(t, "warnings", w.logged("no Sentinel confirms"), 1)
	})
}

// Of three Sentinels, s1 announces a failover and goes silent. s3 is stale and keeps answering.
func TestALowerEpochNeedsALiveMajorityAndTime(t *testing.T) {
	const soon, later = 20 * time.Second, time.Minute
	// A step is what s2 does each second, given the time left until the last word of s3.
	type step func(s *sentinels, left time.Duration)
	staleWhile := func(speaks func(left time.Duration) bool) step {
		return func(s *sentinels, left time.Duration) {
			if speaks(left) {
				s.heard(s.seeds[1], report{master: "old"})
			}
		}
	}
	stale := func(s *sentinels, _ time.Duration) { s.heard(s.seeds[1], report{master: "old"}) }
	atFirst := func(left time.Duration) bool { return left > later-soon }
	forTheLast := func(d time.Duration) step { return staleWhile(func(left time.Duration) bool { return left <= d }) }
	for name, c := range map[string]struct {
		after time.Duration
		s2    step
		want  string
	}{
		"s2 is stale too":           {later, stale, "old"},
		"s2 is stale, not for long": {soon, stale, "new"},
		"s2 has heard":              {later, func(s *sentinels, _ time.Duration) { s.heard(s.seeds[1], report{master: "new", epoch: 1}) }, "new"},
		"s2 has long been silent":   {later, staleWhile(atFirst), "new"},
		"s2 has just died": {viewLifetime + time.Second, func(s *sentinels, left time.Duration) {
			if left > 0 {
				s.heard(s.seeds[1], report{master: "old"})
			} else {
				_ = s.failed(s.seeds[1], io.EOF)
			}
		}, "new"},
		"s2 has just restarted":         {later, forTheLast(9 * time.Second), "new"},
		"s2 restarted, and stays stale": {later, forTheLast(10 * time.Second), "old"},
		"s2 is back from a silence":     {later, staleWhile(func(left time.Duration) bool { return atFirst(left) || left == 0 }), "new"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRouter(routerConfig{Addrs: []string{"s1", "s2", "s3"}, Service: "main"})
			defer r.Close()
			s := r.topology.(*sentinels)
			s.watch.Do(func() {}) // the test speaks for them
			s.heard(s.seeds[1], report{master: "old"})
			s.heard(s.seeds[0], report{master: "new", epoch: 1})
			for left := c.after - time.Second; left >= 0; left -= time.Second {
				time.Sleep(time.Second)
				c.s2(s, left)
				s.heard(s.seeds[2], report{master: "old"})
			}
			if master, _ := s.locate(""); master != c.want {
				t.Errorf("%s: the master is %q, want %q", name, master, c.want)
			}
		})
	}
}

func TestAClientFollowsItsURLToANewGroupWhileTheOldOneLives(t *testing.T) {
	for _, names := range [][]string{{"n1:1"}, {"n1:1", "n2:1", "n3:1"}} {
		inWorld(t, func(t *testing.T, w *world) {
			pointAt := func(g *group) {
				w.kill(names...)
				for i, name := range names {
					w.point(name, g.sentinel(g.hosts[i]))
				}
			}
			pointAt(w.startGroup("old", 9, "a", "b", "c"))
			r := w.openSentinels(names...)
			pointAt(w.startGroup("new", 0, "x", "y", "z"))
			wantMasterAfter(t, r, viewLifetime+2*aBeat, "new")
			wantMasterAfter(t, r, long, "new")
		})
	}
}

func TestAStaleSentinelOfTheURLDoesNotOutvoteItsOwnGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.startGroup("old", 0, "a", "b", "c")
		r := w.openSentinels("a:1")
		w.kill("a:1")
		g.tell(report{master: "new", epoch: 1}, "b", "c")
		wantMasterAfter(t, r, aBeat, "new")
		w.point("a:1", g.sentinel("a"))
		wantMasterAfter(t, r, long, "new")
	})
}

// The last old Sentinel is stale, and gone long before the routine question for its peers.
func TestANewSentinelIsLearntWithinAFewHeartbeats(t *testing.T) {
	for name, prepare := range map[string]func(*world, *group){
		"when it takes another's place, so that their number stays the same": func(w *world, g *group) {
			w.kill("a:1")
			w.change(func() { g.hosts = []string{"b"} })
		},
		"when the last question for peers was cut short": func(w *world, g *group) {
			w.change(func() { g.refuses["SENTINELS"], g.hosts = io.EOF, append(g.hosts, "dead") })
			time.Sleep(sentinelHeartbeat)
			w.change(func() { clear(g.refuses) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				g := w.startGroup("old", 0, "a", "b")
				r := w.openSentinels("a:1", "b:1")
				time.Sleep(sentinelHeartbeat / 2) // so that no heartbeat sees a change half made
				prepare(w, g)
				g.add("new", 1, "c")
				time.Sleep(3 * sentinelHeartbeat)
				w.kill("a:1", "b:1")
				wantMasterAfter(t, r, aBeat, "new")
			})
		})
	}
}

func TestLearningAddsAFewCommandsAMinuteWhileTheURLsSentinelsAnswer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startGroup("old", 0, "a", "b", "c", "d", "e")
		w.openSentinels("a:1")
		_, commands := w.watch(10 * time.Minute)
		const heartbeats = 3 * int(time.Minute/sentinelHeartbeat)
		atMost(t, "commands a minute", len(commands)/10, heartbeats+5)
		expect(t, "connections", w.connected(), "a:1")
	})
}
