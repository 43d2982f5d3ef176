-- Moves a hold to a new token with a lease of its own, shorter or not. Run again, it renews
-- the new token's hold.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its fence key, to get a fence
-- ARGV[1]  the new token
-- ARGV[2]  ttl in ms
-- ARGV[3]  the old token
-- ARGV[4]  optional: the limit that the hold must be shared under; '' takes any hold
-- Reply    {1} or {1, fence}: moved, and at least ttl remains
--          {0}: the old token holds nothing
--          {-1}: its hold has another limit, or is shared and a fence was asked for

-- begin parts/arguments.lua
local function refuse(why) return redis.error_reply('ERR lualock: ' .. why) end
local function is_count(arg) return arg and #arg <= 10 and arg:find('^[1-9]%d*$') end
local token = ARGV[1]
if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
-- end parts/arguments.lua
local old_token, wanted_limit = ARGV[3] or '', ARGV[4] ~= '' and ARGV[4]
if token:sub(1, 8) == 'lualock:' then return refuse('a token must not start with lualock:') end
if not is_count(ARGV[2]) then return refuse('the ttl must be 1 to 9999999999 ms') end
if old_token == '' then return refuse('the old token must not be empty') end
if KEYS[2] == KEYS[1] then return refuse('the fence needs a key of its own') end
if wanted_limit and wanted_limit ~= '0' and not is_count(wanted_limit) then
  return refuse('the limit must be 0 or more')
end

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

local moved_already = holds(token)
if not moved_already and (old_token:sub(1, 8) == 'lualock:' or not holds(old_token)) then return {0} end
if wanted_limit and tonumber(wanted_limit) ~= limit or KEYS[2] and limit then return {-1} end
local fence = KEYS[2] and next_fence(redis.pcall('GET', KEYS[2]))
if KEYS[2] and not fence then return refuse('the fence key holds something else') end

if limit and not moved_already then redis.call('ZREM', KEYS[1], old_token) end
grant(token, tonumber(ARGV[2]), limit)
if fence then redis.call('SET', KEYS[2], digits(fence), 'PX', '60000') end
return {1, fence}
