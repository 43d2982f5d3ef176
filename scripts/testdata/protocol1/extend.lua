-- Extends a hold, exclusive or shared. It never shortens one and never creates a key.
--
-- KEYS[1]  the lock's name
-- ARGV[1]  token
-- ARGV[2]  ttl in ms
-- Reply    1: at least ttl remains; 0: not the owner

-- begin parts/arguments.lua
local function refuse(why) return redis.error_reply('ERR lualock: ' .. why) end
local function is_count(arg) return arg and #arg <= 10 and arg:find('^[1-9]%d*$') end
local token = ARGV[1]
if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
-- end parts/arguments.lua
if not is_count(ARGV[2]) then return refuse('the ttl must be 1 to 9999999999 ms') end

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

if not holds(token) then return 0 end
grant(token, tonumber(ARGV[2]), limit)
return 1
