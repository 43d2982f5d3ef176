-- Ends the token's hold, exclusive or shared, takes it out of the queue, and hands the lock
-- to whoever is next.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue
-- ARGV[1]  token
-- ARGV[2]  optional: keep an exclusive lock taken, by nobody, for at most this many ms
-- Reply    1: released; 0: not the owner

-- Most releases end an exclusive hold that nobody waits for, and need nothing below.
-- MGET, unlike GET, takes a key of another type for a missing one.
if #ARGV == 1 and ARGV[1] ~= '' and (KEYS[1] or '') ~= '' and redis.call('MGET', KEYS[1])[1] == ARGV[1]
    and (not KEYS[2] or KEYS[2] ~= '' and redis.call('EXISTS', KEYS[2]) == 0) then
  return redis.call('DEL', KEYS[1])
end

-- begin parts/arguments.lua
local function refuse(why) return redis.error_reply('ERR lualock: ' .. why) end
local function is_count(arg) return arg and #arg <= 10 and arg:find('^[1-9]%d*$') end
local token = ARGV[1]
if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
-- end parts/arguments.lua
local keep_ms = ARGV[2] ~= '' and ARGV[2] ~= '0' and ARGV[2]
if keep_ms and not is_count(keep_ms) then return refuse('the time to keep must be 0 to 9999999999 ms') end

-- begin parts/look.lua
-- Shared holds are a sorted set of tokens by expiry. The marker's score is minus the limit.
local MARKER = 'lualock:shared:1'

-- kind is 'none', 'string' with its value, 'shared' with its limit, or a type that is not ours.
local kind, value, limit = redis.call('TYPE', KEYS[1]).ok, nil, nil
if kind == 'string' then
  value = redis.call('GET', KEYS[1])
elseif kind == 'zset' then
  local score = redis.call('ZSCORE', KEYS[1], MARKER)
  if score then kind, limit = 'shared', -tonumber(score) end
end

-- Lua would write a large number with an exponent.
local function digits(number) return string.format('%d', number) end

local clock
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end
-- end parts/look.lua

-- begin parts/hold.lua
local function holds(who)
  if kind ~= 'shared' then return value == who end
  local expiry = redis.call('ZSCORE', KEYS[1], who)
  return expiry and tonumber(expiry) > now()
end

local function last_expiry() return tonumber(redis.call('ZRANGE', KEYS[1], '-1', '-1', 'WITHSCORES')[2]) or 0 end

-- Gives who a hold of at least ms: a share if share_limit is set, else the whole lock.
-- Renewing starts with a write that a full server accepts.
local function grant(who, ms, share_limit)
  if share_limit then
    if kind == 'shared' then
      local expired = redis.call('ZCOUNT', KEYS[1], '1', digits(now()))
      redis.call('ZREMRANGEBYRANK', KEYS[1], '1', digits(math.min(expired, 100)))
    end
    local expiry = math.max(now() + ms, tonumber(redis.call('ZSCORE', KEYS[1], who) or 0))
    local last = math.max(expiry, last_expiry())
    redis.call('ZADD', KEYS[1], digits(-share_limit), MARKER, digits(expiry), who)
    redis.call('PEXPIRE', KEYS[1], digits(last - now()))
    kind, value, limit = 'shared', nil, share_limit
  elseif value == who then
    redis.call('PEXPIRE', KEYS[1], digits(math.max(ms, redis.call('PTTL', KEYS[1]))))
  else
    redis.call('SET', KEYS[1], who, 'PX', digits(ms))
    kind, value, limit = 'string', who, nil
  end
end
-- end parts/hold.lua

-- begin parts/queue.lua
-- The queue is a ring linked by the fields 'next:<token>' and 'prev:<token>', in which the
-- empty token is both ends. It keeps time by its own TTL, so it needs no TIME: the field
-- 'until' is what its clock will show when the key expires.
local queue_kind = KEYS[2] and KEYS[2] ~= KEYS[1] and redis.call('TYPE', KEYS[2]).ok
local queue_now = 0
if queue_kind == 'hash' then
  local header = redis.call('HMGET', KEYS[2], 'lualock:queue', 'until')
  if header[1] == '1' then queue_kind, queue_now = 'queue', header[2] - redis.call('PTTL', KEYS[2]) end
end

-- 'place:<token>' is: end, ttl, limit or -1, TIME less the queue's clock, #channel, channel .. message.
local function read_place(who)
  local place = redis.call('HGET', KEYS[2], 'place:' .. who)
  local ends, ttl, share_limit, offset, length, rest = place:match('^(%S+) (%S+) (%S+) (%S+) (%S+) (.*)$')
  return {
    left = ends - queue_now, ttl = tonumber(ttl), limit = share_limit ~= '-1' and tonumber(share_limit) or nil,
    offset = tonumber(offset), channel = rest:sub(1, tonumber(length)), message = rest:sub(length + 1),
  }
end
-- end parts/queue.lua

-- begin parts/serve.lua
-- Its first write is one that a full server accepts, whether or not who has a place.
local function leave_queue(who)
  if queue_kind ~= 'queue' then return end
  local links = redis.call('HMGET', KEYS[2], 'prev:' .. who, 'next:' .. who)
  redis.call('HDEL', KEYS[2], 'prev:' .. who, 'next:' .. who, 'place:' .. who)
  if links[1] == '' and links[2] == '' then
    redis.call('DEL', KEYS[2])
    queue_kind, queue_now = 'none', 0
  elseif links[1] then
    redis.call('HSET', KEYS[2], 'next:' .. links[1], links[2], 'prev:' .. links[2], links[1])
  end
end

local function live_shares() return redis.call('ZCOUNT', KEYS[1], '(' .. digits(now()), '+inf') end

-- kind is 'released' while a freed key is kept to be overwritten: a script that deletes a
-- key of a migrating slot cannot touch it again.
local function admits(share_limit)
  if kind == 'none' or kind == 'released' then return true end
  return kind == 'shared' and share_limit == limit and (limit == 0 or live_shares() < limit)
end

-- Hands the lock to the waiters at the head, as far as it admits them, and drops the dead.
-- A grant lasts no longer than the place would have, so all dead waiters together stall the
-- queue for one place. Returns whether it is this token's turn.
local function serve_queue()
  for _ = 1, 100 do
    local head = queue_kind == 'queue' and redis.call('HGET', KEYS[2], 'next:')
    if not head or head == token then return true end
    local place = read_place(head)
    if place.left > 0 then
      if place.limit then clock = clock or queue_now + place.offset end
      if not admits(place.limit) then return false end
      if place.limit and kind == 'released' then redis.call('DEL', KEYS[1]) end
      grant(head, math.min(place.left, place.ttl), place.limit)
      -- An ACL may forbid the channel. The waiter then finds out when it next looks.
      if place.channel ~= '' then redis.pcall('PUBLISH', place.channel, place.message) end
    end
    leave_queue(head)
  end
  return false
end
-- end parts/serve.lua

local held = holds(token)
leave_queue(token)
if held and kind == 'shared' then
  redis.call('ZREM', KEYS[1], token)
  local left = last_expiry() - now()
  if left > 0 then redis.call('PEXPIRE', KEYS[1], digits(left)) else kind = 'released' end
elseif held and keep_ms then
  -- The token must go, or a late extend would revive the hold. A full server accepts SET
  -- only after another write.
  local left = digits(math.max(1, math.min(tonumber(keep_ms), redis.call('PTTL', KEYS[1]))))
  redis.call('PEXPIRE', KEYS[1], left)
  redis.call('SET', KEYS[1], 'lualock:released ' .. token, 'PX', left)
elseif held then
  kind = 'released'
end
serve_queue()
if kind == 'released' then redis.call('DEL', KEYS[1]) end
return held and 1 or 0
