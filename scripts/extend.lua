-- Extends a lease. It never shortens one and never creates a key.
--
-- KEYS[1]  the lock's name
-- ARGV[1]  token
-- ARGV[2]  ttl in ms
-- Reply    1: at least ttl remains; 0: not the owner
local token, ttl = ARGV[1], ARGV[2]
if #KEYS < 1 or KEYS[1] == '' or not token or token == '' then
  return redis.error_reply('ERR lualock: the name and the token must not be empty')
end
if not ttl or not ttl:find('^[1-9]%d*$') or #ttl > 10 then
  return redis.error_reply('ERR lualock: ttl must be a whole number of milliseconds, 1 or more')
end

if redis.call('TYPE', KEYS[1]).ok ~= 'string' or redis.call('GET', KEYS[1]) ~= token then return 0 end
return redis.call('PEXPIRE', KEYS[1], string.format('%d', math.max(redis.call('PTTL', KEYS[1]), tonumber(ttl))))
