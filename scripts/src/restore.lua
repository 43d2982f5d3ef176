-- Undoes reap.lua or expire.lua. It never changes a key that someone else has written since.
--
-- KEYS[1]  the key
-- ARGV[1]  the value that it had, or the start of a large one
-- ARGV[2]  the length of that value
-- ARGV[3]  the expiry that expire.lua gave it, in epoch ms, or 0 if it was deleted
-- Reply    'restored': the key was put back, or that expiry was removed
--          'intact': the key is already as it was
--          'changed': someone else has written or deleted the key
--          'lost': the key has expired, and ARGV[1] is only the start of its value

if #KEYS ~= 1 or #ARGV ~= 3 or not ARGV[2]:find('^%d+$') or not ARGV[3]:find('^%d+$') then
  return redis.error_reply('ERR lualock: want a key, its value, its length and a time in epoch ms')
end
local value, length, expiry = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

-- Returns the server's time in epoch ms. Each call reads it again.
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'none' then
  -- If the key is gone before its expiry, then someone else has deleted it.
  if expiry > 0 and now() < expiry then return 'changed' end
  if #value ~= length then return 'lost' end
  redis.call('SET', KEYS[1], value)
  return 'restored'
end
if kind ~= 'string' or redis.call('STRLEN', KEYS[1]) ~= length then return 'changed' end
if redis.call('GETRANGE', KEYS[1], '0', tostring(#value - 1)) ~= value then return 'changed' end

-- Someone may have written the same value again with a TTL of their own, so the expiry must match
-- too. PEXPIRETIME would give it exactly, but needs Redis 7. Reading the time before and after
-- PTTL gives a range that the expiry must lie in.
local before = now()
local left = redis.call('PTTL', KEYS[1])
if left == -1 then return 'intact' end
if expiry < before + left - 1 or expiry > now() + left + 1 then return 'changed' end
redis.call('PERSIST', KEYS[1])
return 'restored'
