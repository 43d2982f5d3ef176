package scripts_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/scripts"
)

func TestScriptsAgreeWithTheModel(t *testing.T) { walkBesideTheModel(t, 18, func(*rig) {}) }

func walkBesideTheModel(t *testing.T, seeds int, setUp func(*rig)) {
	// One mix a seed, so that runs of like requests fill semaphores and wake groups.
	mixes := [][]string{
		{exclusive}, {exclusive, "0"}, {"2"}, {exclusive, "0", "0", "0"},
		{"3", "3", "3", "2"}, {exclusive, exclusive, "0", "1", "2", "3"},
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &walk{
				rig: newRig(t), model: model{holders: map[string]int64{}},
				random: rand.New(rand.NewPCG(uint64(seed), 0)), limits: mixes[seed%len(mixes)],
			}
			setUp(w.rig)
			defer func() {
				if t.Failed() {
					t.Logf("last steps:\n%s", strings.Join(w.log[max(0, len(w.log)-25):], "\n"))
				}
			}()
			for range 300 {
				w.step()
				w.compare()
			}
			w.pass(10)
			w.equal("keys after every lease has ended", len(w.server.Keys()), 0)
		})
	}
}

// A walk takes random steps on the server and on the model.
type walk struct {
	*rig
	model     model
	random    *rand.Rand
	limits    []string
	tokens    []string
	sent      []func() // every request so far, to be sent again
	lastFence int64
	log       []string
}

func pick[T any](w *walk, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *walk) oneIn(n int) bool { return w.random.IntN(n) == 0 }
func (w *walk) duration() int64  { return pick[int64](w, 1, 3, 5, 7, 9) }

func (w *walk) note(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func (w *walk) newToken() string {
	shape := pick(w, "t%d", "%d", "t%d a label", "\x00\xff%d\r\n", "next:%d", " %d 1 1 1 ", "锁%%s%d")
	w.tokens = append(w.tokens, fmt.Sprintf(shape, len(w.tokens)))
	return w.tokens[len(w.tokens)-1]
}

// holder returns a token that mostly holds, and otherwise is a recent one.
func (w *walk) holder() string {
	if len(w.tokens) == 0 {
		return w.newToken()
	}
	holders := slices.DeleteFunc(slices.Sorted(maps.Keys(w.model.holders)), func(token string) bool {
		return strings.HasPrefix(token, "lualock:")
	})
	if len(holders) == 0 || w.oneIn(5) {
		return pick(w, w.tokens[max(0, len(w.tokens)-10):]...)
	}
	return pick(w, holders...)
}

func (w *walk) send(request func()) {
	w.sent = append(w.sent, request)
	request()
}

func (w *walk) step() {
	m := &w.model
	switch n := w.random.IntN(100); {
	case n < 26:
		w.send(w.acquire(w.newToken(), pick(w, w.limits...), w.duration()))
	case n < 32:
		w.send(w.acquire(w.newToken(), pick(w, w.limits...), 0))
	case n < 42 && len(m.queue) > 0:
		refreshed := pick(w, m.queue...)
		w.send(w.acquire(refreshed.token, refreshed.limit, w.duration()))
	case n < 46 && len(m.queue) > 0:
		w.send(w.release(pick(w, m.queue...).token, 0))
	case n < 51:
		w.send(w.acquire(w.holder(), pick(w, m.limit, m.limit, pick(w, w.limits...)), w.duration()))
	case n < 57:
		w.send(w.extend(w.holder()))
	case n < 72:
		w.send(w.release(w.holder(), 0))
	case n < 75:
		w.send(w.release(w.holder(), w.duration()))
	case n < 80:
		w.send(w.resume(w.holder()))
	case n < 82:
		w.foreignSet()
	case n < 84:
		w.note("foreign DEL")
		w.server.Do("DEL", name)
		clear(m.holders)
	case n < 92 && len(w.sent) > 0:
		w.note("again:")
		pick(w, w.sent[max(0, len(w.sent)-pick(w, 1, 20)):]...)()
	default:
		w.outlive()
	}
}

// outlive passes time, after which a holder whose lease has ended may carry on
// unaware. Its share can still be stored, beside live ones.
func (w *walk) outlive() {
	token := w.holder()
	w.pass(pick[int64](w, 2, 2, 2, 4))
	if !w.model.holds(token) && w.oneIn(2) {
		w.compare()
		w.send(pick(w, w.extend(token), w.release(token, 0), w.resume(token)))
	}
}

func (w *walk) pass(elapsed int64) {
	w.note("%d ticks pass", elapsed)
	w.rig.pass(elapsed * tick)
	w.model.pass(elapsed)
}

func (w *walk) foreignSet() {
	token, ttl, free := w.newToken(), w.duration(), len(w.model.holders) == 0
	w.note("foreign SET NX %q for %d", token, ttl)
	w.equal("SET NX succeeded", w.server.Do("SET", name, token, "NX", "PX", ttl*tick) != nil, free)
	if free {
		w.model.grant(token, exclusive, ttl)
	}
}

func (w *walk) acquire(token, limit string, placeTicks int64) func() {
	request := waiter{
		token: token, limit: limit, ttl: w.duration(),
		channel: pick(w, "", "wake", " wake \x00"+token, token), message: pick(w, "", fmt.Sprint(len(w.sent), " \xff\n")),
	}
	seesQueue, fenced := !w.oneIn(10), limit == exclusive && w.oneIn(3)
	keys := pick(w, nameOnly, []string{name, name})
	if seesQueue {
		keys = withQueue
	}
	if fenced {
		keys = []string{name, keys[len(keys)-1], fenceKey}
	}
	args := []any{token, request.ttl * tick, limit, "", request.channel, request.message}
	if placeTicks > 0 {
		args[3] = placeTicks * tick
	}
	return func() {
		m := &w.model
		w.note("acquire %q limit %q ttl %d place %d keys %q", token, limit, request.ttl, placeTicks, keys)
		if m.holds(token) && limit != m.limit {
			w.refused("acquire", keys, args...)
			return
		}
		granted := m.acquire(request, placeTicks, seesQueue)
		reply := w.expect(flag(granted), "acquire", keys, args...)
		if granted {
			w.checkFence(reply, fenced)
			return
		}
		end := m.obstacleEnd(limit)
		w.equal("end of the named holder", m.holders[reply[1].(string)], end)
		w.equal("time left", ticks(reply[2].(int64)), end-m.now)
		w.equal("queued", reply[3:], []any{flag(seesQueue && placeTicks > 0)})
	}
}

func (w *walk) extend(token string) func() {
	ttl := w.duration()
	return func() {
		w.note("extend %q ttl %d", token, ttl)
		w.expect(flag(w.model.extend(token, ttl)), "extend", nameOnly, token, ttl*tick)
	}
}

func (w *walk) release(token string, keep int64) func() {
	keys := withQueue
	if w.oneIn(10) {
		keys = nameOnly
	}
	args := []any{token, keep * tick}
	// Only a call with the token alone can take the script's fast path.
	if keep == 0 && !w.oneIn(3) {
		args = args[:1]
	}
	return func() {
		w.note("release %q keep %d keys %q args %d", token, keep, keys, len(args))
		w.expect(flag(w.model.release(token, keep, len(keys) == 2)), "release", keys, args...)
	}
}

func (w *walk) resume(old string) func() {
	token, ttl, limit := w.newToken(), w.duration(), pick(w, "", "", pick(w, w.limits...))
	keys := pick(w, nameOnly, nameOnly, []string{name, fenceKey})
	return func() {
		w.note("resume %q from %q limit %q ttl %d keys %q", token, old, limit, ttl, keys)
		fenced := len(keys) == 2
		want := w.model.resume(token, old, limit, ttl, fenced)
		w.checkFence(w.expect(want, "resume", keys, token, ttl*tick, old, limit), fenced && want == 1)
	}
}

func (w *walk) checkFence(reply []any, fenced bool) {
	w.equal("fences in the reply", int64(len(reply)-1), flag(fenced))
	if fenced {
		if reply[1].(int64) <= w.lastFence {
			w.Fatalf("fence %d follows %d", reply[1], w.lastFence)
		}
		w.lastFence = reply[1].(int64)
	}
}

func (w *walk) compare() {
	want := w.model.snapshot()
	report := w.run("inspect", withQueue)
	w.equal("stored state", w.look(), want)
	w.equal("messages", w.messages(), w.model.published)
	w.model.published = nil

	w.equal("inspect's shared and waiters", report[:2], []any{flag(want.Limit != exclusive), w.model.liveWaiters()})
	holders, lefts := map[string]int64{}, []int64{}
	for pair := range slices.Chunk(report[2:], 2) {
		holders[pair[0].(string)], lefts = ticks(pair[1].(int64)), append(lefts, pair[1].(int64))
	}
	w.equal("inspect's holders", holders, want.Holders)
	w.equal("inspect's holders are in order of expiry", slices.IsSorted(lefts), true)
	w.compareDetails(report, want.Limit)
}

// compareDetails uses today's script even where the walk takes turns with the released one, which has none.
func (w *walk) compareDetails(plain []any, limit string) {
	details, err := redis.Values(w.conn.Do("EVAL", scripts.Inspect, 2, withQueue[0], withQueue[1], "1"))
	w.check(err)
	got, want := []string{fmt.Sprint(details[2])}, []string{cmp.Or(limit, "-1")}
	end := 5 + 3*int(details[4].(int64))
	for listed := range slices.Chunk(details[5:end], 3) {
		got = append(got, fmt.Sprintf("%s %d %d", listed[0], listed[1], ticks(listed[2].(int64))))
	}
	for _, queued := range w.model.queue {
		if left := queued.end - w.model.now; left > 0 {
			want = append(want, fmt.Sprintf("%s %s %d", queued.token, cmp.Or(queued.limit, "-1"), left))
		}
	}
	w.equal("inspect's limit and queue", got, want)
	w.equal("the fields for holders", len(details[end:]), len(plain[2:]))
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
