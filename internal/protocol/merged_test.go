package protocol_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/acltest"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMergedReleasesEachGetTheirOwnAnswer(t *testing.T) {
	s := Server(t)
	r, p := proxiedRig(t, s)
	r.take("a", "stolen", "b")
	s.Do("SET", "stolen", tokenFor("stolen")+" and more")
	s.Do("HSET", "hash", tokenFor("hash"), 1)
	share := claimant("share")
	share.Shared = true
	r.ask(protocol.AcquireRequest{Claimant: share})

	Equal(t, "answers", r.answers("a", r.releases("a", "stolen", "hash", "gone", "share", "b", "b")), "1000110")
	Equal(t, "commands", shape(p, "release"), "[7 1 1 1 1]")
	Equal(t, "keys", fmt.Sprint(s.Keys()), "[hash stolen]")

	// Those that went again got the same answer, which is no reason to stop merging.
	Equal(t, "answers", r.answers("a", r.releases(r.take("a", "b")...)), "11")
	Equal(t, "commands", shape(p, "release"), "[7 1 1 1 1 2]")
}

func TestAMergedReleaseHandsItsLockOnAndKeepsAMinimumHold(t *testing.T) {
	s := Server(t)
	r, p := proxiedRig(t, s)
	r.take("quiet", "wanted", "kept", "kept longer")
	waiter := protocol.Claimant{Name: "wanted", Token: "next", Lease: time.Minute}
	r.ask(protocol.AcquireRequest{Claimant: waiter, Place: protocol.Place{Waiter: "next", Refresh: 1, Lease: time.Minute}})
	calls := r.releases("quiet", "wanted")
	for name, keep := range map[string]time.Duration{"kept": 20 * time.Second, "kept longer": 50 * time.Second} {
		calls = append(calls, r.Release(protocol.ReleaseRequest{Name: name, Token: tokenFor(name), KeepUntil: time.Now().Add(keep)}))
	}

	Equal(t, "answers", r.answers("quiet", calls), "1111")
	Equal(t, "commands", shape(p, "release"), "[2 2]")
	Equal(t, "keys", fmt.Sprint(s.Keys()), "[kept kept longer wanted]")
	Equal(t, "the holder", s.Do("GET", "wanted"), any("next"))
	Equal(t, "each has its own time", PTTL(s, "kept") <= 20*time.Second && PTTL(s, "kept longer") > 20*time.Second, true)
}

func TestMergedExtensionsKeepTheirOwnLeasesAndAreAtMost128(t *testing.T) {
	s := Server(t)
	r, p := proxiedRig(t, s)
	names := r.take(Numbered("job", 130)...)
	s.Do("DEL", names[1])
	Equal(t, "answers", r.answers("job", r.extensions(nil, names...)), "10"+strings.Repeat("1", 128))
	Equal(t, "commands", shape(p, "extend"), "[128 2 1]")
	for i, name := range names[2:] {
		Equal(t, "hours left", PTTL(s, name).Round(time.Hour).Hours(), float64(i+3))
	}
}

func TestAcquiresAndWithdrawalsAreNeverMerged(t *testing.T) {
	r, p := proxiedRig(t, Server(t))
	var acquires []protocol.Call[protocol.Verdict]
	var withdrawals []protocol.Call[bool]
	for _, name := range r.take(Numbered("job", 2)...) {
		acquires = append(acquires, r.Acquire(protocol.AcquireRequest{Claimant: claimant(name)}))
		withdrawals = append(withdrawals, r.Withdraw(protocol.WithdrawRequest{Name: name, Token: tokenFor(name)}))
	}
	together(r, "job", acquires)
	together(r, "job", withdrawals)
	Equal(t, "commands", shape(p, "acquire")+shape(p, "release"), "[1 1 1 1][1 1]")
}

func TestALostReplyToAMergedCommandCountsForEachCall(t *testing.T) {
	for name, fault := range map[string]redistest.Action{"cut": redistest.CutAfter, "behind a proxy": redistest.Reply("-ERR unknown\r\n")} {
		t.Run(name, func(t *testing.T) {
			s := Server(t)
			r, p := proxiedRig(t, s)
			names := r.take("a", "b", "c")
			onlyAfterOthers(p, fault)
			for _, result := range together(r, "a", r.releases(names...)) {
				Equal(t, "unanswered", !result.Unanswered.IsZero(), true)
				Equal(t, "freed", protocol.Freed(result, time.Now()), true)
			}
			NoKeys(t, s)
		})
	}
}

// onlyAfterOthers applies a fault to the next release. A made-up reply could overtake
// that of the command ahead, so that one gets a made-up reply too.
func onlyAfterOthers(p *redistest.Proxy, fault redistest.Action) {
	applied := false
	p.OnCommand(func(cmd []string) redistest.Action {
		switch {
		case cmd[0] == "SET":
			return redistest.Reply("$-1\r\n")
		case Verb(cmd) == "release" && !applied:
			applied = true
			return fault
		default:
			return redistest.Forward
		}
	})
}

func TestOnlyALastingRefusalOfAMergedCommandEndsMerging(t *testing.T) {
	for reply, next := range map[string]string{
		"-LOADING Redis is loading the dataset in memory": "2",
		"-TRYAGAIN Multiple keys request":                 "2",
		"-CROSSSLOT Keys don't hash to the same slot":     "1 1",
		"-ERR this host reads scripts":                    "1 1",
		"*2\r\n:0\r\n:-1":                                 "1 1",
		"*1\r\n:1":                                        "1 1",
		":1":                                              "1 1",
	} {
		t.Run(reply, func(t *testing.T) {
			s := Server(t)
			r, p := proxiedRig(t, s)
			r.take("a", "b", "c", "d")
			onlyAfterOthers(p, redistest.Reply(reply+"\r\n"))
			Equal(t, "answers", r.answers("a", r.releases("a", "b"))+r.answers("a", r.releases("c", "d")), "1111")
			Equal(t, "commands that reached the server", shape(p, "release"), "[1 1 "+next+"]")
			NoKeys(t, s)
		})
	}
}

func TestACancelledCallIsNotSentAgainAlone(t *testing.T) {
	r, p := proxiedRig(t, Server(t))
	r.take("a")
	scope := new(protocol.Scope)
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "extend" {
			scope.Cancel()
		}
		return redistest.Forward
	})
	results := together(r, "a", r.extensions(scope, "a", "gone"))
	Equal(t, "the first is answered, and the second fails", results[0].Answer && results[1].Err != nil, true)
	Equal(t, "commands", shape(p, "extend"), "[2]")
}

func TestOneCallsFailureInsideAMergedCommandSparesTheOthers(t *testing.T) {
	s := Server(t)
	r, _ := proxiedRig(t, s)
	r.take("a", "b")
	share := claimant("share")
	share.Shared = true
	r.ask(protocol.AcquireRequest{Claimant: share})
	s.Do("ACL", "SETUSER", "default", "-zrem")
	results := together(r, "a", r.releases("a", "share", "b"))
	Equal(t, "the others are released", results[0].Answer && results[2].Answer, true)
	Equal(t, "the share's own refusal", results[1].Err != nil && !errors.Is(results[1].Err, protocol.ErrUnavailable), true)
	Equal(t, "keys", fmt.Sprint(s.Keys()), "[share]")
}

func TestMergedCommandsNeedOnlyTheBasicRulesAndWorkWithMemoryFull(t *testing.T) {
	for _, features := range []string{"basic lock", "large values"} {
		t.Run(features, func(t *testing.T) {
			s := Server(t)
			r := newRig(t, acltest.User(t, s, "../../docs/acl.md", features)+"?cluster=false")
			LoadScripts(s) // calls that are sent again for want of a script may not all meet in one batch
			names := r.take(Numbered("lock:", 3)...)
			s.Do("CONFIG", "SET", "maxmemory", "1")
			t.Cleanup(func() { s.Do("CONFIG", "SET", "maxmemory", "0") })
			s.Do("CONFIG", "RESETSTAT")
			Equal(t, "answers", r.answers("lock:", r.extensions(nil, names...))+r.answers("lock:", r.releases(names...)), "111111")
			Equal(t, "one DEL ended them all", strings.Contains(s.Do("INFO", "commandstats").(string), "cmdstat_del:calls=1,"), true)
			NoKeys(t, s)
		})
	}
}

func TestAMergedReleaseReadsOnlyTheStartOfALargeValue(t *testing.T) {
	s := Server(t)
	if strings.HasPrefix(s.Version(), "6.") {
		t.Skip("a script cannot ask whether it may run GETRANGE before Redis 7")
	}
	r, _ := proxiedRig(t, s)
	Equal(t, "answers", r.answers("a", r.releases(r.take("a", "b")...)), "11")
	Equal(t, "whole values were read", Ran(s, "mget") || Ran(s, "get"), false)
}

func TestBehindAShardingProxyOnlyMergedSuccessesAreBelieved(t *testing.T) {
	shards := []*redistest.Server{Server(t), redistest.Get(t)}
	LoadScripts(shards[0])
	LoadScripts(shards[1])
	for name, calls := range map[string]func(r *rig, names []string) []protocol.Call[bool]{
		"extend":  func(r *rig, names []string) []protocol.Call[bool] { return r.extensions(nil, names...) },
		"release": func(r *rig, names []string) []protocol.Call[bool] { return r.releases(names...) },
	} {
		p := redistest.NewProxy(t, redistest.StartTwemproxy(t, shards[0].Addr, shards[1].Addr))
		r := newRig(t, p.URL()+"?cluster=false")
		for round := range 2 {
			names := r.take(Numbered(fmt.Sprint(name, round, ":"), 12)...)
			for _, s := range shards {
				Equal(t, "the shard has some", slices.ContainsFunc(s.Keys(), func(key string) bool { return slices.Contains(names, key) }), true)
			}
			before := len(p.Commands())
			Equal(t, name, r.answers("job", calls(r, append(names, "gone"))), "1111111111110")
			merged := slices.ContainsFunc(p.Commands()[before:], func(cmd []string) bool { return len(Calls(cmd)) > 1 })
			Equal(t, "it merges only until it has seen the difference", merged, round == 0)
			for _, s := range shards {
				for _, key := range s.Keys() {
					Equal(t, key+" was extended, or else released", name == "extend" && PTTL(s, key) > time.Minute, true)
				}
				s.Do("FLUSHALL")
			}
		}
	}
}

func TestOnAClusterOnlyCallsForOneSlotAreMerged(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	master := cluster.MasterOf("{a}")
	tags := Numbered("b", 100)
	other := "{" + tags[slices.IndexFunc(tags, func(tag string) bool { return cluster.MasterOf(tag) == master })] + "}"
	r := newRig(t, cluster.URL())
	names := []string{"{a}1", "{a}2", other + "1", other + "2", other + "3"}
	redistest.Eventually(t, "a round has two DELs", func() bool { // the client may still be asking for the slots
		r.take(names...)
		master.Do("CONFIG", "RESETSTAT")
		Equal(t, "answers", r.answers("{a}", r.releases(names...)), "11111")
		return strings.Contains(master.Do("INFO", "commandstats").(string), "cmdstat_del:calls=2,")
	})
	Equal(t, "keys", len(cluster.Keys()), 0)
}
