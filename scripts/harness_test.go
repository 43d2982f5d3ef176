// These tests run the Lua files on real Redis as a client in any language would.
package scripts_test

import (
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

const (
	name     = "job"
	queueKey = "job:lualock:queue{job}"
	fenceKey = "job:lualock:fence{job}"
	marker   = "lualock:shared:1"

	// Leases last an odd number of ticks and time passes by an even number, so
	// nothing ends within a tick of now, and a slow machine changes no outcome.
	tick  = int64(5 * time.Minute / time.Millisecond)
	lease = 9 * tick
	place = 3 * tick

	exclusive = "" // as a limit
)

var (
	nameOnly  = []string{name}
	withQueue = []string{name, queueKey}
	withFence = []string{name, queueKey, fenceKey}
)

// ticks rounds away the real time that a test has taken.
func ticks(ms int64) int64 { return (ms + tick/2) / tick }

// A rig calls the scripts as one user, and looks at the server as another.
// It belongs to the test's goroutine.
type rig struct {
	testing.TB
	server     *redistest.Server
	conn       redis.Conn
	subscriber redis.PubSubConn
	sources    map[string]*redis.Script
	version    version
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, server: redistest.Get(t), sources: map[string]*redis.Script{}, version: onlyCurrent}
	r.conn = r.dial()
	r.subscriber = redis.PubSubConn{Conn: r.dial()}
	r.check(r.subscriber.PSubscribe("*"))
	r.messages()
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func (r *rig) dial(options ...redis.DialOption) redis.Conn {
	conn, err := redis.Dial("tcp", r.server.Addr, append(options, redis.DialReadTimeout(time.Minute))...)
	r.check(err)
	r.Cleanup(func() { conn.Close() })
	return conn
}

// deny makes further script calls as a user who may do all but the command.
func (r *rig) deny(command string) {
	r.server.Do("ACL", "SETUSER", "limited", "reset", "on", ">secret", "~*", "+@all", "-"+command)
	if !strings.HasPrefix(r.server.Version(), "6.0.") {
		r.server.Do("ACL", "SETUSER", "limited", "allchannels")
	}
	r.conn = r.dial(redis.DialUsername("limited"), redis.DialPassword("secret"))
}

func (r *rig) script(verb string) *redis.Script {
	path := r.version() + verb + ".lua"
	if r.sources[path] == nil {
		source, err := os.ReadFile(path)
		r.check(err)
		r.sources[path] = redis.NewScript(-1, string(source))
	}
	return r.sources[path]
}

// try runs a script, and gives an integer reply as an array of one.
func (r *rig) try(verb string, keys []string, args ...any) ([]any, error) {
	reply, err := r.script(verb).Do(r.conn, redis.Args{len(keys)}.AddFlat(keys).Add(args...)...)
	if err != nil {
		return nil, err
	}
	values, isArray := reply.([]any)
	if !isArray {
		values = []any{reply}
	}
	for i, value := range values {
		if text, ok := value.([]byte); ok {
			values[i] = string(text)
		}
	}
	return values, nil
}

func (r *rig) run(verb string, keys []string, args ...any) []any {
	r.Helper()
	reply, err := r.try(verb, keys, args...)
	r.check(err)
	return reply
}

// expect runs a script and checks the first element of its reply.
func (r *rig) expect(want int64, verb string, keys []string, args ...any) []any {
	r.Helper()
	reply := r.run(verb, keys, args...)
	r.equal(fmt.Sprintf("%s %#v", verb, args), reply[0], want)
	return reply
}

// refused checks that a script answers with its own error, and writes nothing.
func (r *rig) refused(verb string, keys []string, args ...any) {
	r.Helper()
	before := r.writes()
	if reply, err := r.try(verb, keys, args...); err == nil || !strings.HasPrefix(err.Error(), "ERR lualock: ") {
		r.Fatalf("%s %q %q = %v, %v; want a refusal", verb, keys, args, reply, err)
	}
	r.equal(fmt.Sprintf("writes after %s %#v", verb, args), r.writes(), before)
}

func (r *rig) take(token, limit string) {
	r.Helper()
	r.expect(1, "acquire", withQueue, token, lease, limit)
}

// wait queues the token, to be told "go" on the channel of its own name.
func (r *rig) wait(token, limit string, placeMs int64) {
	r.Helper()
	reply := r.expect(0, "acquire", withQueue, token, lease, limit, placeMs, token, "go")
	r.equal("queued", reply[3], int64(1))
}

// writes counts the changes that the server has made to its data.
func (r *rig) writes() int64 { return r.info("persistence", "rdb_changes_since_last_save:") }

// info returns the number that follows prefix in a section of INFO.
func (r *rig) info(section, prefix string) (n int64) {
	_, rest, _ := strings.Cut(r.server.Do("INFO", section).(string), prefix)
	_, err := fmt.Sscanf(rest, "%d", &n)
	r.check(err)
	return n
}

// messages returns what was published since the last call, as "channel=message".
func (r *rig) messages() (published []string) {
	r.check(r.subscriber.Ping(""))
	for {
		switch event := r.subscriber.Receive().(type) {
		case redis.Message:
			published = append(published, event.Channel+"="+string(event.Data))
		case redis.Pong:
			return published
		case error:
			r.Fatal(event)
		}
	}
}

func (r *rig) number(text any) int64 {
	n, err := strconv.ParseInt(text.(string), 10, 64)
	r.check(err)
	return n
}

// pass leaves the keys as they would be ms later. TIME does not move, so every
// stored reading of it moves back instead.
func (r *rig) pass(ms int64) {
	r.server.Do("EVAL", `
		local ms = tonumber(ARGV[1])
		if redis.call('TYPE', KEYS[1]).ok == 'zset' then
		  for _, token in ipairs(redis.call('ZRANGE', KEYS[1], 1, -1)) do
		    redis.call('ZINCRBY', KEYS[1], '-' .. ARGV[1], token)
		  end
		end
		for _, field in ipairs(redis.call('HKEYS', KEYS[2])) do
		  local before, offset, after = redis.call('HGET', KEYS[2], field):match('^(%d+ %d+ %d+ )(%d+)(.*)$')
		  if field:sub(1, 6) == 'place:' and offset then
		    redis.call('HSET', KEYS[2], field, before .. string.format('%d', offset - ms) .. after)
		  end
		end
		for _, key in ipairs(KEYS) do
		  local left = redis.call('PTTL', key)
		  if left >= 0 then redis.call('PEXPIRE', key, string.format('%d', left - ms)) end
		end`, 3, name, queueKey, fenceKey, ms)
}

// A snapshot is what the server stores, with times in ticks from now.
type snapshot struct {
	Holders map[string]int64 // live ones only
	Limit   string
	KeyLeft int64
	Queue   []string // dead places too
}

// look reads the keys without the scripts' help. It fails the test if one has no
// TTL, or if the queue's links disagree.
func (r *rig) look() snapshot {
	r.Helper()
	stored := r.server.Do("EVAL", `
		local endless, kind = {}, redis.call('TYPE', KEYS[1]).ok
		for _, key in ipairs(redis.call('KEYS', '*')) do
		  if redis.call('PTTL', key) == -1 then endless[#endless + 1] = key end
		end
		local time = redis.call('TIME')
		return {endless, time[1] * 1000 + time[2] / 1000, redis.call('PTTL', KEYS[1]), redis.call('HGETALL', KEYS[2]),
		  kind == 'zset' and redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES') or redis.call('GET', KEYS[1])}`,
		2, name, queueKey).([]any)
	if endless := stored[0].([]any); len(endless) > 0 {
		r.Fatalf("keys without a TTL: %q", endless)
	}
	now := stored[1].(int64)
	seen := snapshot{Holders: map[string]int64{}, KeyLeft: ticks(stored[2].(int64)), Queue: r.order(stored[3].([]any))}
	switch hold := stored[4].(type) {
	case string:
		seen.Holders[hold] = seen.KeyLeft
	case []any:
		r.equal("first member", hold[0], marker)
		seen.Limit = fmt.Sprint(-r.number(hold[1]))
		for i := 2; i < len(hold); i += 2 {
			if left := r.number(hold[i+1]) - now; left > 0 {
				seen.Holders[hold[i].(string)] = ticks(left)
			}
		}
	}
	return seen
}

func (r *rig) order(hash []any) (tokens []string) {
	r.Helper()
	if len(hash) == 0 {
		return nil
	}
	fields := map[string]string{}
	for i := 0; i < len(hash); i += 2 {
		fields[hash[i].(string)] = hash[i+1].(string)
	}
	for last := ""; ; {
		next := fields["next:"+last]
		if previous, linked := fields["prev:"+next]; !linked || previous != last {
			r.Fatalf("the queue is broken after %q: %q", last, fields)
		}
		if next == "" {
			break
		}
		tokens, last = append(tokens, next), next
	}
	if len(tokens) == 0 || len(fields) != 4+3*len(tokens) {
		r.Fatalf("the queue has stray fields: %q", fields)
	}
	return tokens
}

// holders checks who holds, and for how many more ticks.
func (r *rig) holders(want map[string]int64) {
	r.Helper()
	r.equal("holders", r.look().Holders, want)
}
