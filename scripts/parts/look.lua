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
