-- Reports who holds a lock and who waits for it. It writes nothing.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue
-- ARGV[1]  optional: '1' asks for details
-- Reply    {shared, waiters, holder, ms left, holder, ms left, ...}. shared is 1 or 0. There are
--          at most 1,000 holders, in the order in which they expire. holder is '' if the key is
--          not a lock, and ms left is -1 if it never expires. Only the first 256 places are
--          checked, so waiters also counts any dead ones behind those.
--          With details, {limit, cut, n, token, limit, ms left, ...} comes before the holders. The
--          first limit is that of the shared holds, or -1 if there are none. cut is 1 if holders
--          were left out. Then come the first n live waiters, at most 100: each has the limit that
--          it asks for, or -1 for an exclusive hold, and the ms until it loses its place. To find
--          them, up to 1,000 places are checked.
--
-- Code generated from lualock's scripts/src/inspect.lua by make generate. DO NOT EDIT.
-- Shared functions must come before their use, so the script's own decision starts at line 167.

-- ======== From scripts/src/shared/arguments.lua ========

-- Redis does not undo the writes of a script that fails halfway. So a script checks all its
-- arguments before its first write.

-- Returns the error reply for a call that the script will not carry out.
local function refuse(why)
  return redis.error_reply('ERR lualock: ' .. why)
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

-- ======== The decision, from scripts/src/inspect.lua ========

if (KEYS[1] or '') == '' then return refuse('the name must not be empty') end
local details = ARGV[1] == '1'

local lock = read_lock(0)
local queue = read_queue()

local waiters, listed = 0, {}
if queue.kind == 'queue' then
  -- The hash has three fields for each waiter, and four more: 'lualock:queue', 'until', 'next:'
  -- and 'prev:'. The search for dead waiters is limited, so that a long queue cannot make it slow.
  waiters = (redis.call('HLEN', KEYS[2]) - 4) / 3
  local token, to_list = '', details and 100 or 0
  for position = 1, math.min(waiters, 1000) do
    if position > 256 and #listed == to_list then break end
    token = redis.call('HGET', KEYS[2], 'next:' .. token)
    local place = read_place(queue, token)
    if place.left <= 0 then
      waiters = waiters - 1
    elseif #listed < to_list then
      listed[#listed + 1] = {token:sub(1, 4096), place.limit or -1, place.left}
    end
  end
end

local holders = {}
if lock.kind == 'shared' then
  -- One more than the reply takes shows whether any are left out.
  local time = now(lock)
  local shares = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. digits(time), '+inf', 'WITHSCORES', 'LIMIT', '0', '1001')
  for i = 1, #shares, 2 do holders[#holders + 1] = {shares[i], shares[i + 1] - time} end
elseif lock.kind ~= 'none' then
  holders[1] = {(lock.holder or ''):sub(1, 4096), redis.call('PTTL', KEYS[1])}
end

-- The reply is flat, because some proxies cannot pass on a list of lists.
local reply = {lock.kind == 'shared' and 1 or 0, waiters}
local function add(fields)
  for _, field in ipairs(fields) do reply[#reply + 1] = field end
end
if details then add({lock.limit or -1, #holders > 1000 and 1 or 0, #listed}) end
for _, waiter in ipairs(listed) do add(waiter) end
for i = 1, math.min(#holders, 1000) do add(holders[i]) end
return reply
