-- Moves a hold to a new token. The new lease is ttl, even if the old one had more time left.
-- If the call is repeated, it renews the new token's hold.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its fence key, to get a fence
-- ARGV[1]  the new token
-- ARGV[2]  ttl in ms
-- ARGV[3]  the old token
-- ARGV[4]  optional: the limit that the hold must be shared under; '' takes any hold
-- ARGV[5]  optional: '1' asks for the details that a client needs to give the hold back
-- ARGV[6]  optional: '1' only moves. If the new token has the hold already, the reply is {1} and
--          nothing changes.
-- ARGV[7]  optional: '1' takes only an exclusive hold
-- Reply    {1} or {1, fence}: moved, and at least ttl remains
--          {0}: the old token holds nothing
--          {-1}: its hold has another limit, or is shared and a fence or an exclusive hold was asked for
--          With details, the first two are {1, fence or 0, ms that the key had left before} and
--          {0, holder}. holder is '' unless another token has an exclusive hold. For a share, the
--          first has a fourth element: the ms that the share itself had left.
--
-- Code generated from lualock's scripts/src/resume.lua by make generate. DO NOT EDIT.
-- Shared functions must come before their use, so the script's own decision starts at line 175.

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

-- ======== The decision, from scripts/src/resume.lua ========

local token, ttl, old_token = ARGV[1], ARGV[2], ARGV[3] or ''
local limit = ARGV[4] ~= '' and ARGV[4]
local details, only_move, only_exclusive = ARGV[5] == '1', ARGV[6] == '1', ARGV[7] == '1'

if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
if token:sub(1, 8) == 'lualock:' then return refuse('a token must not start with lualock:') end
if not is_count(ttl) then return refuse('the ttl must be 1 to 9999999999 ms') end
if old_token == '' then return refuse('the old token must not be empty') end
if KEYS[2] == KEYS[1] then return refuse('the fence needs a key of its own') end
if limit and limit ~= '0' and not is_count(limit) then return refuse('the limit must be 0 or more') end
if (ARGV[5] or '') ~= '' and not details then return refuse('the request for details must be 1') end
if (ARGV[6] or '') ~= '' and not only_move then return refuse('the request to only move must be 1') end
if (ARGV[7] or '') ~= '' and not only_exclusive then return refuse('the request for an exclusive hold must be 1') end

local lock = read_lock(math.max(#token, #old_token))
local moved_already = holds(lock, token)
if moved_already and only_move then return {1} end
-- A value that starts with 'lualock:' is not a token. For example, release.lua writes one to keep
-- a lock taken, and nobody may resume that.
if not moved_already and (old_token:sub(1, 8) == 'lualock:' or not holds(lock, old_token)) then
  return {0, details and (lock.holder or ''):sub(1, 4096) or nil}
end
if limit and tonumber(limit) ~= lock.limit then return {-1} end
if (KEYS[2] or only_exclusive) and lock.kind == 'shared' then return {-1} end

-- The fence is worked out before any write, because a bad fence key refuses the whole call.
local fence = KEYS[2] and next_fence(redis.pcall('GET', KEYS[2]))
if KEYS[2] and not fence then return refuse('the fence key holds something else') end

local ms_left = details and redis.call('PTTL', KEYS[1])
local share_ms_left = details and lock.kind == 'shared'
  and redis.call('ZSCORE', KEYS[1], moved_already and token or old_token) - now(lock) or nil

if lock.kind == 'shared' and not moved_already then
  redis.call('ZREM', KEYS[1], old_token)
elseif not moved_already then
  -- The grant below overwrites an exclusive hold. A server whose memory is full accepts that only
  -- after another write, so the old hold is renewed first.
  grant(lock, old_token, tonumber(ttl))
end
grant(lock, token, tonumber(ttl), lock.limit)
if fence then redis.call('SET', KEYS[2], digits(fence), 'PX', FENCE_TTL_MS) end
return details and {1, fence or 0, ms_left, share_ms_left} or {1, fence}
