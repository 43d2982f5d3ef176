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
--
-- Code generated from lualock's scripts/src/acquire.lua by make generate. DO NOT EDIT.
-- Shared functions must come before their use, so the script's own decision starts at line 378.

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

-- ======== From scripts/src/shared/arguments.lua ========

-- Redis does not undo the writes of a script that fails halfway. So a script checks all its
-- arguments before its first write.

-- Returns the error reply for a call that the script will not carry out.
local function refuse(why)
  return redis.error_reply('ERR lualock: ' .. why)
end

-- Reports whether arg is a whole number from 1 to 9999999999, written in plain digits.
local function is_count(arg)
  return arg and #arg <= 10 and arg:find('^[1-9]%d*$')
end

-- ======== From scripts/src/shared/digits.lua ========

-- Formats a whole number for a command. Lua itself would write a large number with an
-- exponent, such as 1.8e+15, which is not an integer to Redis and also loses digits.
local function digits(number)
  return string.format('%d', number)
end

-- ======== From scripts/src/shared/value.lua ========

-- Anyone may have written the string at a key, so it can be of any size. Copying 100 MB into Lua
-- stops the server for a good part of a second, so the scripts read only its start where they can.

-- Reports whether the user may run GETRANGE on KEYS[1]. The basic ACL rules do not allow it, and
-- trying would leave a denial in ACL LOG. Before Redis 7 a script cannot ask, so the answer is no.
local function may_read_start()
  local known, allowed = pcall(redis.acl_check_cmd, 'GETRANGE', KEYS[1], '0', '0')
  return known and allowed
end

-- ======== From scripts/src/shared/lock.lua ========

-- The lock is stored at KEYS[1], in one of two forms.
--
-- An exclusive hold is a string. Its value is the holder's token, and its TTL is the lease.
--
-- Shared holds, or shares, are a sorted set that expires with its last share:
--
--   member              score
--   lualock:shared:1    minus the limit on the number of shares, or 0 for no limit
--   <token>             when that token's share expires, in epoch ms on the server's clock
--
-- The first member is the marker. It tells our set from anyone else's, and its score keeps it
-- at rank 0. An expired share stays in the set until a later grant removes it.

local MARKER = 'lualock:shared:1'

-- Reads KEYS[1], and returns the table that other functions take as their lock argument:
--
--   kind     'none'       the key does not exist
--            'exclusive'  the key is a string
--            'shared'     the key is a sorted set with our marker
--            'foreign'    the key is anything else; it counts as held, and is never changed
--            'released'   the last hold has ended, but the key is still there (see release.lua)
--   holder   the token of an exclusive hold, or the start of a long one
--   limit    the limit of shared holds
--   time     the server's time in epoch ms, once it is known (see now)
--
-- longest is the length of the longest token that the caller will compare with the holder. A value
-- that is cut short is longer than that, so it can never be taken for one of them.
local function read_lock(longest)
  local key_type = redis.call('TYPE', KEYS[1]).ok
  local kind, holder, limit = 'foreign', nil, nil
  if key_type == 'none' then
    kind = 'none'
  elseif key_type == 'string' and may_read_start() then
    kind, holder = 'exclusive', redis.call('GETRANGE', KEYS[1], '0', longest < 4096 and '4095' or digits(longest))
  elseif key_type == 'string' then
    kind, holder = 'exclusive', redis.call('GET', KEYS[1])
  elseif key_type == 'zset' then
    local score = redis.call('ZSCORE', KEYS[1], MARKER)
    if score then kind, limit = 'shared', -tonumber(score) end
  end
  -- Naming every field makes room for it. Lua would otherwise rebuild the table to add one.
  return {kind = kind, holder = holder, limit = limit, time = nil}
end

-- Returns the server's time in epoch ms. The first call stores it in lock.time, so that all
-- steps of a script see the same moment. Only shares need the time, so exclusive holds work
-- for a user whose ACL denies TIME.
local function now(lock)
  if not lock.time then
    local time = redis.call('TIME')
    lock.time = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return lock.time
end

-- Reports whether the token has the exclusive hold, or a share that has not expired.
-- It may set lock.time.
local function holds(lock, token)
  if lock.kind ~= 'shared' then return lock.holder == token end
  local expiry = redis.call('ZSCORE', KEYS[1], token)
  return expiry and tonumber(expiry) > now(lock)
end

-- Returns when the last share expires, in epoch ms. With no shares, the result is 0 or less.
local function last_share_expiry()
  return tonumber(redis.call('ZRANGE', KEYS[1], '-1', '-1', 'WITHSCORES')[2]) or 0
end

-- Reports whether the lock has room for a new hold: a share under the given limit, or an
-- exclusive hold if limit is nil. It may set lock.time.
local function has_room(lock, limit)
  if lock.kind == 'none' or lock.kind == 'released' then return true end
  if lock.kind ~= 'shared' or lock.limit ~= limit then return false end
  return limit == 0 or redis.call('ZCOUNT', KEYS[1], '(' .. digits(now(lock)), '+inf') < limit
end

-- Gives the token a hold that lasts at least ms: a share under the given limit, or an exclusive
-- hold if limit is nil. It never shortens a hold that the token has. The caller has checked that
-- the token may have the hold. It updates lock to match what it wrote, and may set lock.time.
--
-- A renewal must work when the server's memory is full. Such a server refuses SET and ZADD only
-- as the first write of a script, so a renewal starts with ZREMRANGEBYRANK or PEXPIRE.
local function grant(lock, token, ms, limit)
  if limit then
    local time = now(lock)
    if lock.kind == 'shared' then
      -- Expired shares start at rank 1, after the marker. Removing at most 100 keeps the call short.
      local expired = redis.call('ZCOUNT', KEYS[1], '1', digits(time))
      redis.call('ZREMRANGEBYRANK', KEYS[1], '1', digits(math.min(expired, 100)))
    end
    local expiry = math.max(time + ms, tonumber(redis.call('ZSCORE', KEYS[1], token) or 0))
    local key_expiry = math.max(expiry, last_share_expiry())
    redis.call('ZADD', KEYS[1], digits(-limit), MARKER, digits(expiry), token)
    redis.call('PEXPIRE', KEYS[1], digits(key_expiry - time))
    lock.kind, lock.holder, lock.limit = 'shared', nil, limit
  elseif lock.holder == token then
    redis.call('PEXPIRE', KEYS[1], digits(math.max(ms, redis.call('PTTL', KEYS[1]))))
  else
    redis.call('SET', KEYS[1], token, 'PX', digits(ms))
    lock.kind, lock.holder, lock.limit = 'exclusive', token, nil
  end
end

-- Returns the holder whose expiry could make room for a hold with the given limit, and the ms
-- until then. It may set lock.time.
local function blocking_holder(lock, limit)
  if lock.kind == 'none' then return '', 0 end
  if lock.kind ~= 'shared' then return (lock.holder or ''):sub(1, 4096), redis.call('PTTL', KEYS[1]) end
  if lock.limit == limit and limit > 0 then
    -- A semaphore has room again when its first share expires.
    local time = now(lock)
    local first = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. digits(time), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
    if first[1] then return first[1], first[2] - time end
  end
  -- Any other request has to wait for the last share.
  return redis.call('ZRANGE', KEYS[1], '-1', '-1')[1], redis.call('PTTL', KEYS[1])
end

-- ======== From scripts/src/shared/queue.lua ========

-- The queue is a hash at KEYS[2]. It exists only while someone has a place in it.
--
--   field           value
--   lualock:queue   1, which tells our hash from anyone else's
--   until           what the queue's clock will show when the key expires
--   next:<token>    the token behind this one
--   prev:<token>    the token ahead of this one
--   place:<token>   what this token waits for (see read_place)
--
-- The links form a ring, in which the empty token stands for both ends. So 'next:' names the
-- first waiter, and 'prev:' names the last. With the waiters a and b, the links are:
--
--   next: = a     next:a = b     next:b = ''
--   prev: = b     prev:b = a     prev:a = ''
--
-- The queue has a clock of its own, so that it does not need the TIME command. The clock counts
-- ms, starts at 0 when the key is created, and is read as 'until' minus the key's TTL.

-- Reads KEYS[2], and returns the table that other functions take as their queue argument:
--
--   kind    'none'      the key does not exist, so nobody waits
--           'queue'     the key is our hash
--           'unusable'  the caller passed no queue, or the key holds something else
--   clock   what the queue's clock shows
local function read_queue()
  local key_type = KEYS[2] and KEYS[2] ~= KEYS[1] and redis.call('TYPE', KEYS[2]).ok
  if key_type == 'none' then return {kind = 'none', clock = 0} end
  if key_type == 'hash' then
    local header = redis.call('HMGET', KEYS[2], 'lualock:queue', 'until')
    if header[1] == '1' then return {kind = 'queue', clock = header[2] - redis.call('PTTL', KEYS[2])} end
  end
  return {kind = 'unusable', clock = 0}
end

-- Returns the place of a token that is in the queue. A place is stored as one string:
--
--   <end> <ttl> <limit> <offset> <length> <channel><message>
--
--   end      when the place expires, on the queue's clock; after that its waiter counts as dead
--   ttl      the lease that the waiter asked for, in ms
--   limit    the limit that it asked for, or -1 for an exclusive hold
--   offset   the server's time minus the queue's clock, in ms, or 0 for an exclusive hold
--   length   the length of the channel, because the channel and the message can hold any bytes
--
-- In the result, left is the ms until the end, and limit is nil for an exclusive hold.
local function read_place(queue, token)
  local place = redis.call('HGET', KEYS[2], 'place:' .. token)
  local ends, ttl, limit, offset, length, rest = place:match('^(%S+) (%S+) (%S+) (%S+) (%S+) (.*)$')
  return {
    left = ends - queue.clock,
    ttl = tonumber(ttl),
    limit = limit ~= '-1' and tonumber(limit) or nil,
    offset = tonumber(offset),
    channel = rest:sub(1, tonumber(length)),
    message = rest:sub(length + 1),
  }
end

-- Gives the token a place that lasts place_ms. A token that has a place keeps its position, and
-- any other goes last. place_ms and ttl are strings of digits. It updates queue.kind, and may set
-- lock.time.
local function take_place(lock, queue, token, place_ms, ttl, limit, channel, message)
  local ends = queue.clock + place_ms
  local offset = limit and now(lock) - queue.clock or 0
  local place = string.format('%d %s %d %d %d ', ends, ttl, limit or -1, offset, #channel) .. channel .. message
  local found = redis.call('HMGET', KEYS[2], 'prev:', 'place:' .. token)
  local last, has_place = found[1] or '', found[2]
  if has_place then
    redis.call('HSET', KEYS[2], 'place:' .. token, place)
  else
    redis.call('HSET', KEYS[2], 'lualock:queue', '1', 'place:' .. token, place,
      'next:' .. last, token, 'prev:' .. token, last, 'next:' .. token, '', 'prev:', token)
  end
  -- The key must last as long as every place. 'until' moves with the TTL, or the clock would jump.
  if tonumber(place_ms) > redis.call('PTTL', KEYS[2]) then
    redis.call('PEXPIRE', KEYS[2], place_ms)
    redis.call('HSET', KEYS[2], 'until', digits(ends))
  end
  queue.kind = 'queue'
end

-- Reports whether a semaphore's waiter that has just refreshed its place should look again when the
-- next permit expires. No message tells of an expiry, but any waiter's call then serves the first
-- waiter. If they all looked, each permit would cost a call for every waiter.
--
-- The first waiter looks, since it is its turn. But the second does not know when it becomes
-- the first. So the last looks too, because it stays until all the others have been served.
-- A waiter counts as the last if the one behind it has fallen silent, or waits for another expiry.
local function should_watch(queue, token, behind, place_ms, limit)
  if behind == '' or redis.call('HGET', KEYS[2], 'next:') == token then return true end
  local place = read_place(queue, behind)
  return place.left < place_ms / 2 or place.limit ~= limit
end

-- Takes the token out of the queue, if it has a place. When the last waiter leaves, it deletes
-- the key and updates queue to match.
--
-- It sends HDEL even if the token has no place. A server whose memory is full accepts HDEL as
-- the first write of a script, and then accepts the later writes too, such as those of a hand-off.
local function leave_queue(queue, token)
  if queue.kind ~= 'queue' then return end
  local links = redis.call('HMGET', KEYS[2], 'prev:' .. token, 'next:' .. token)
  local ahead, behind = links[1], links[2]
  redis.call('HDEL', KEYS[2], 'prev:' .. token, 'next:' .. token, 'place:' .. token)
  if ahead == '' and behind == '' then
    redis.call('DEL', KEYS[2])
    queue.kind, queue.clock = 'none', 0
  elseif ahead then
    redis.call('HSET', KEYS[2], 'next:' .. ahead, behind, 'prev:' .. behind, ahead)
  end
end

-- ======== From scripts/src/shared/handoff.lua ========

-- Hands the lock to the first waiters for as long as it has room for them, and drops dead waiters
-- on the way. Returns true if it is the caller's turn, which means that nobody waits ahead of
-- caller_token. It updates lock and queue to match what it wrote, and may set lock.time.
--
-- It looks at no more than 100 waiters, because the server does nothing else while a script runs.
-- If it stops for that reason, it sets queue.unfinished.
local function serve_queue(lock, queue, caller_token)
  local time_is_exact = lock.time ~= nil
  for _ = 1, 100 do
    local first = queue.kind == 'queue' and redis.call('HGET', KEYS[2], 'next:')
    if not first or first == caller_token then return true end
    local place = read_place(queue, first)
    if place.left > 0 then
      -- A share needs the server's time, but a caller with an exclusive hold may not be allowed
      -- to run TIME. So the time is estimated from the place, unless it is known already.
      -- The queue's clock can fall behind, as it does during a slow MIGRATE, and an older place
      -- then gives too early a time. So every place counts: a share must not be dated before its
      -- own waiter's last request, because that waiter may count its lease from there.
      if place.limit and not time_is_exact then lock.time = math.max(lock.time or 0, queue.clock + place.offset) end
      if not has_room(lock, place.limit) then return false end
      -- SET overwrites a released key of any type, but ZADD needs the key to be gone.
      if place.limit and lock.kind == 'released' then
        redis.call('DEL', KEYS[1])
        lock.kind = 'none'
        -- While a Cluster slot migrates, touching a deleted key is an error. That error must not
        -- replace the answer of a release that is done, so the waiter is left to ask again.
        if redis.pcall('TYPE', KEYS[1]).err then return false end
      end
      -- The waiter may have died since it last refreshed its place. Its hold lasts no longer than
      -- the place would have, so all dead waiters together delay the queue by one place's time.
      grant(lock, first, math.min(place.left, place.ttl), place.limit)
    end
    -- The waiter leaves only after its grant, so it still has its place if the grant fails.
    leave_queue(queue, first)
    -- The message comes last, so that a waiter which starts on it has no place any more.
    -- An ACL may forbid the channel, and pcall lets the hand-off finish all the same. The waiter
    -- then learns of its hold the next time that it asks.
    if place.left > 0 and place.channel ~= '' then redis.pcall('PUBLISH', place.channel, place.message) end
  end
  queue.unfinished = true
  return false
end

-- ======== From scripts/src/shared/fence.lua ========

-- A fence is a number that rises with every grant. The fence key holds the last one, as a string
-- of 16 digits. A fence is at least the server's time in microseconds, so fences keep rising
-- after that key has expired.

local FENCE_TTL_MS = '60000'

-- Returns the next fence, or nil if the fence key holds something other than a fence.
-- last is the reply to GET under pcall: a string, false for no key, or a table for a type error.
local function next_fence(last)
  if last and not (type(last) == 'string' and #last == 16 and last:find('^%d+$')) then return nil end
  -- Lua's numbers are doubles. From 2^53 on, adding 1 can leave a number unchanged.
  if last and last + 1 >= 2 ^ 53 then return nil end
  local time = redis.call('TIME')
  return math.max(time[1] * 1000000 + time[2], (last or 0) + 1)
end

-- ======== The decision, from scripts/src/acquire.lua ========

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
