-- Reports who holds a lock and how many wait for it. It writes nothing.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue
-- Reply    {shared, waiters, holder, ms left, holder, ms left, ...}. shared is 1 or 0. There are
--          at most 1,000 holders, first to expire first. holder is '' if the key is no lock, and
--          ms left is -1 if it never expires. Past the first 256 places, dead ones are counted too.

if (KEYS[1] or '') == '' then return redis.error_reply('ERR lualock: the name must not be empty') end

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

local waiters = 0
if queue_kind == 'queue' then
  waiters = (redis.call('HLEN', KEYS[2]) - 4) / 3
  local who = ''
  for _ = 1, math.min(waiters, 256) do
    who = redis.call('HGET', KEYS[2], 'next:' .. who)
    if read_place(who).left <= 0 then waiters = waiters - 1 end
  end
end

local reply = {limit and 1 or 0, waiters}
if kind == 'shared' then
  local shares = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. digits(now()), '+inf', 'WITHSCORES', 'LIMIT', '0', '1000')
  for i = 1, #shares, 2 do
    reply[i + 2], reply[i + 3] = shares[i], shares[i + 1] - now()
  end
elseif kind ~= 'none' then
  reply[3], reply[4] = (value or ''):sub(1, 4096), redis.call('PTTL', KEYS[1])
end
return reply
