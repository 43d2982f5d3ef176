-- Takes a lock, or renews it if the token holds it already. Otherwise it can take or
-- refresh a place in the queue.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue; the name again means none
-- KEYS[3]  optional: its fence key, to get a fence
-- ARGV[1]  token
-- ARGV[2]  ttl in ms
-- ARGV[3]  optional: the most shared holders, 0 for any number; '' is exclusive
-- ARGV[4]  optional: how long to keep a place, in ms; '' takes none
-- ARGV[5]  optional: the channel to publish on when the lock is handed to this place
-- ARGV[6]  optional: the message to publish
-- Reply    {1} or {1, fence}: granted, and at least ttl remains
--          {0, holder, ms left, queued}: held. holder is '' if the key is no lock, ms left is
--          -1 if it never expires, and queued is 1 if the token has a place. '' with 0 ms
--          left means: ask again now.

-- begin parts/arguments.lua
local function refuse(why) return redis.error_reply('ERR lualock: ' .. why) end
local function is_count(arg) return arg and #arg <= 10 and arg:find('^[1-9]%d*$') end
local token = ARGV[1]
if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
-- end parts/arguments.lua
local wanted_limit, place_ms = ARGV[3] ~= '' and ARGV[3] or nil, ARGV[4] ~= '' and ARGV[4] or nil
if token:sub(1, 8) == 'lualock:' then return refuse('a token must not start with lualock:') end
if not is_count(ARGV[2]) then return refuse('the ttl must be 1 to 9999999999 ms') end
if place_ms and not is_count(place_ms) then return refuse('a place must last 1 to 9999999999 ms') end
if wanted_limit and wanted_limit ~= '0' and not is_count(wanted_limit) then
  return refuse('the limit must be 0 or more')
end
if wanted_limit and KEYS[3] then return refuse('a shared hold has no fence') end
if KEYS[3] and (KEYS[3] == KEYS[1] or KEYS[3] == KEYS[2]) then return refuse('the fence needs a key of its own') end
wanted_limit = wanted_limit and tonumber(wanted_limit)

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

-- TIME comes before the queue's clock, so that a time estimated from a place can only be
-- behind, and never ends a share early.
if wanted_limit then now() end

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

-- begin parts/fence.lua
-- A fence is the time in microseconds, so it keeps rising after its key is gone.
-- Returns nil if last, the reply to GET, is something other than a fence.
local function next_fence(last)
  if last and not (type(last) == 'string' and #last == 16 and last:find('^%d+$')) then return nil end
  if last and last + 1 >= 2 ^ 53 then return nil end -- beyond it, adding 1 can change nothing
  local time = redis.call('TIME')
  return math.max(time[1] * 1000000 + time[2], (last or 0) + 1)
end
-- end parts/fence.lua

local function take_place()
  local ends, channel = queue_now + place_ms, ARGV[5] or ''
  local place = string.format('%d %s %d %d %d ', ends, ARGV[2], wanted_limit or -1,
    wanted_limit and now() - queue_now or 0, #channel) .. channel .. (ARGV[6] or '')
  local found = redis.call('HMGET', KEYS[2], 'prev:', 'place:' .. token)
  if found[2] then
    redis.call('HSET', KEYS[2], 'place:' .. token, place)
  else
    local tail = found[1] or ''
    redis.call('HSET', KEYS[2], 'lualock:queue', '1', 'place:' .. token, place,
      'next:' .. tail, token, 'prev:' .. token, tail, 'next:' .. token, '', 'prev:', token)
  end
  if tonumber(place_ms) > redis.call('PTTL', KEYS[2]) then
    redis.call('PEXPIRE', KEYS[2], place_ms)
    redis.call('HSET', KEYS[2], 'until', digits(ends))
  end
end

-- The holder whose expiry could let this token in.
local function obstacle()
  if kind == 'none' then return '', 0 end
  if kind ~= 'shared' then return (value or ''):sub(1, 4096), redis.call('PTTL', KEYS[1]) end
  if limit == wanted_limit and limit > 0 then
    local first = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. digits(now()), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
    if first[1] then return first[1], first[2] - now() end
  end
  return redis.call('ZRANGE', KEYS[1], '-1', '-1')[1], redis.call('PTTL', KEYS[1])
end

local fence = KEYS[3] and next_fence(redis.pcall('GET', KEYS[3]))
if KEYS[3] and not fence then return refuse('the fence key holds something else') end

local held = holds(token)
if held and limit ~= wanted_limit then return refuse('the token has another kind of hold') end
if held or serve_queue() and admits(wanted_limit) then
  grant(token, tonumber(ARGV[2]), wanted_limit)
  leave_queue(token)
  if wanted_limit then serve_queue() end
  if fence then redis.call('SET', KEYS[3], digits(fence), 'PX', '60000') end
  return {1, fence}
end

local queued = place_ms and (queue_kind == 'queue' or queue_kind == 'none')
if queued then take_place() end
local holder, left = obstacle()
return {0, holder, left, queued and 1 or 0}
