package scripts_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"
)

// Clients in the field carry the frozen scripts, so those files never change.
const (
	current = ""
	frozen  = "testdata/protocol1/"
)

// Operators have copied these rules, so the scripts must never need more.
const releasedRules = `+eval +evalsha +set +get +mget +exists +del +type +pttl +pexpire +publish +hget +hmget
	+hset +hdel +hlen +time +zadd +zrem +zscore +zcount +zrange +zrangebyscore +zremrangebyrank`

// A version chooses the directory whose script serves the next call.
type version func() (dir string)

func onlyCurrent() string { return current }

func inTurn(dirs ...string) version {
	calls := -1
	return func() string {
		calls++
		return dirs[calls%len(dirs)]
	}
}

func TestProtocol1CasesHoldInAnyMixOfVersions(t *testing.T) {
	for mix, dirs := range map[string][]string{
		"current": {current}, "frozen first": {frozen, current}, "current first": {current, frozen},
	} {
		t.Run(mix, func(t *testing.T) {
			t.Parallel()
			runCases(t, readConformance(t, frozen), dirs...)
		})
	}
	checkCompanions(t, readConformance(t, frozen))
}

func TestFrozenAndCurrentScriptsShareALockAndItsQueue(t *testing.T) {
	// Strict turns would give every step to one version and every inspect to the other.
	random := rand.New(rand.NewPCG(1, 1))
	walkBesideTheModel(t, 6, func(r *rig) {
		r.version = func() string { return []string{frozen, current}[random.IntN(2)] }
		r.deny("@all")
		r.server.Do("ACL", redis.Args{"SETUSER", "limited"}.AddFlat(strings.Fields(releasedRules))...)
		r.server.Do("ACL", "LOG", "RESET")
		r.Cleanup(func() { r.equal("denials", r.server.Do("ACL", "LOG"), []any{}) })
	})
}

// An older client believes the message about a share, and counts its lease from its own last request.
func TestAShareIsNotDatedBeforeItsWaitersRequest(t *testing.T) {
	for who, dir := range map[string]string{"queued by frozen scripts": frozen, "queued by current scripts": current} {
		t.Run(who, func(t *testing.T) {
			r := newRig(t)
			r.version = inTurn(dir)
			r.take("writer", exclusive)
			r.wait("first", "0", place)
			// The queue's clock stands still, as it does while a slow MIGRATE carries the key.
			r.pass(2 * tick)
			r.server.Do("PEXPIRE", queueKey, place)
			r.wait("second", "0", place)

			r.version = onlyCurrent
			r.expect(1, "release", withQueue, "writer")
			r.holders(map[string]int64{"first": 1, "second": 3})
		})
	}
}
