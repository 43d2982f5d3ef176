-- Takes a lock, or renews it if the token holds it already. If the lock is held by others, it can
-- take or refresh a place in the queue.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue; pass the name again to have a fence and no queue
-- KEYS[3]  optional: its fence key, to get a fence
-- ARGV[1]  token
-- ARGV[2]  ttl in ms
-- ARGV[3]  optional: the most shared holders, or 0 for any number; '' asks for an exclusive hold
--          'brief' does too, and allows the reply 1 for a new hold, which costs the server less
-- ARGV[4]  optional: how long to keep a place, in ms; '' takes no place
-- ARGV[5]  optional: the channel to publish on when the lock is handed to this place
-- ARGV[6]  optional: the message to publish
-- ARGV[7]  optional: '1' asks for details, which tell a waiter when to ask next
-- Reply    {1} or {1, fence}: granted, and at least ttl remains
--          {0, holder, ms left, queued}: held. holder is '' if the key is not a lock, ms left is
--          -1 if it never expires, and queued is 1 if this call took or refreshed a place.
--          A holder of '' with 0 ms left means that the caller should ask again at once.
--          With details, they are {1, fence or 0, had} and {0, holder, ms left, queued, watch,
--          unfinished, bytes read, limit}. had is 1 if the token held the lock already. watch is 0 if
--          another waiter will look when the hold expires. unfinished is 1 if the caller should ask
--          again at once. bytes read is how much of the key's value this call had to copy. limit is
--          that of the present shared holds, or -1 if there are none.

-- Most calls ask for an exclusive hold on a name that is free, and that nobody waits for. This fast path
-- comes first, and calls none of the functions below, because Lua builds those again on every call that
-- reaches them. It leaves any bad argument to the checks below.
do
  local KEYS, ARGV = KEYS, ARGV -- each use of a global is a lookup
  local name, queue_key, token, ttl = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
  local limit, place_ms, details = ARGV[3] or '', ARGV[4] or '', ARGV[7] or ''
  if ttl and (limit == '' or limit == 'brief') and not KEYS[3] and name and name ~= '' and queue_key ~= ''
      and token ~= '' and token:sub(1, 8) ~= 'lualock:' and (details == '' or details == '1')
      and (place_ms == '' or #place_ms <= 10 and place_ms:find('^[1-9]%d*$'))
      and #ttl <= 10 -- SET itself refuses any other fault in it
      and redis.pcall('EXISTS', KEYS[1], queue_key or name) == 0
      and redis.pcall('SET', KEYS[1], token, 'PX', ttl).ok then
    return limit == 'brief' and 1 or details == '1' and {1, 0, 0} or {1}
  end
end

-- #include shared/arguments.lua
-- #include shared/digits.lua
-- #include shared/value.lua
-- #include shared/lock.lua
-- #include shared/queue.lua
-- #include shared/handoff.lua
-- #include shared/fence.lua

local token, ttl = ARGV[1], ARGV[2]
local limit = ARGV[3] ~= '' and ARGV[3] ~= 'brief' and ARGV[3] or nil
local place_ms = ARGV[4] ~= '' and ARGV[4] or nil
local details = ARGV[7] == '1'

if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
if token:sub(1, 8) == 'lualock:' then return refuse('a token must not start with lualock:') end
if not is_count(ttl) then return refuse('the ttl must be 1 to 9999999999 ms') end
if place_ms and not is_count(place_ms) then return refuse('a place must last 1 to 9999999999 ms') end
if limit and limit ~= '0' and not is_count(limit) then return refuse('the limit must be 0 or more') end
if limit and KEYS[3] then return refuse('a shared hold has no fence') end
if KEYS[3] and (KEYS[3] == KEYS[1] or KEYS[3] == KEYS[2]) then return refuse('the fence needs a key of its own') end
if (ARGV[7] or '') ~= '' and not details then return refuse('the request for details must be 1') end
limit = limit and tonumber(limit)

local lock = read_lock(#token)
-- A shared waiter's place stores the server's time minus the queue's clock, and a hand-off later
-- estimates the time from that. Reading the time before the queue's clock means that the estimate
-- can only be behind, so it never makes a live share look expired.
if limit then now(lock) end
local queue = read_queue()

-- The fence is worked out before any write, because a bad fence key refuses the whole call.
local fence = KEYS[3] and next_fence(redis.pcall('GET', KEYS[3]))
if KEYS[3] and not fence then return refuse('the fence key holds something else') end

-- The token holds the lock already if this call is a repeat, or if the lock was handed to its place.
local held = holds(lock, token)
if held and lock.limit ~= limit then return refuse('the token has another kind of hold') end

-- A waiter that has a place keeps it, and gets its turn, when the server's memory is full. Such a
-- server accepts HSET and SET only after another write, so this deletes a field that never exists.
local behind = place_ms and queue.kind == 'queue' and redis.call('HGET', KEYS[2], 'next:' .. token)
if behind then redis.call('HDEL', KEYS[2], '') end

-- Any other token gets the lock only if there is room after the waiters ahead of it are served.
if held or (serve_queue(lock, queue, token) and has_room(lock, limit)) then
  grant(lock, token, tonumber(ttl), limit)
  leave_queue(queue, token)
  -- A share may leave room for the waiters that were behind this one.
  if limit then serve_queue(lock, queue, token) end
  if fence then redis.call('SET', KEYS[3], digits(fence), 'PX', FENCE_TTL_MS) end
  return details and {1, fence or 0, held and 1 or 0} or {1, fence}
end

local queued = place_ms and queue.kind ~= 'unusable'
if queued then take_place(lock, queue, token, place_ms, ttl, limit, ARGV[5] or '', ARGV[6] or '') end
local holder, ms_left = blocking_holder(lock, limit)
if not details then return {0, holder, ms_left, queued and 1 or 0} end
local watch = not behind or (limit or 0) == 0 or should_watch(queue, token, behind, place_ms, limit)
return {0, holder, ms_left, queued and 1 or 0,
  watch and 1 or 0, queue.unfinished and 1 or 0, #(lock.holder or ''), lock.limit or -1}
