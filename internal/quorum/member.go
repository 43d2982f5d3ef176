package quorum

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// absence is how long a member counts as absent after it has failed or answered too late.
const absence = time.Second

// member is one server of a quorum.
//
// While an acquire with a split vote waits for a member, its partial grant keeps everyone out, and so other acquires get split
// votes too. With one server down, a busy lock would hardly ever be taken. So an acquire does not wait for a member that is
// absent. It still sends that member the request, and counts the answer if it comes in time.
type member struct {
	protocol.Store
	missedAt atomic.Pointer[time.Time] // nil unless it has failed or been late since its last prompt answer
}

func (m *member) miss() {
	now := time.Now()
	m.missedAt.Store(&now)
}

// finished notes how a request that began at the given time has ended.
func (m *member) finished(began time.Time, err error) {
	if errors.Is(err, protocol.ErrUnavailable) {
		m.miss()
	} else if err == nil && m.missedAt.Load() != nil && time.Since(began) < minStragglerWait {
		m.missedAt.Store(nil)
	}
}

func (m *member) isAbsent() bool {
	at := m.missedAt.Load()
	return at != nil && time.Since(*at) < absence
}
