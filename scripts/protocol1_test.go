package scripts_test

import (
	"math/rand/v2"
	"testing"
)

// Clients in the field carry the frozen scripts, so those files never change.
const (
	current = ""
	frozen  = "testdata/protocol1/"
)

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
	walkBesideTheModel(t, 6, func() string { return []string{frozen, current}[random.IntN(2)] })
}
