-- Takes a lock, or renews it if the token holds it already.
--
-- KEYS[1]  the lock's name
-- ARGV[1]  token
-- ARGV[2]  ttl in ms
-- Reply    {1}: granted, and at least ttl remains
--          {0, holder, ms left}: held; holder is '' if the key is no string
local token, ttl = ARGV[1], ARGV[2]
if #KEYS < 1 or KEYS[1] == '' or not token or token == '' then
  return redis.error_reply('ERR lualock: the name and the token must not be empty')
end
if not ttl or not ttl:find('^[1-9]%d*$') or #ttl > 10 then
  return redis.error_reply('ERR lualock: ttl must be a whole number of milliseconds, 1 or more')
end

if redis.call('SET', KEYS[1], token, 'NX', 'PX', ttl) then return {1} end
local holder = redis.call('TYPE', KEYS[1]).ok == 'string' and redis.call('GET', KEYS[1]) or ''
local left = redis.call('PTTL', KEYS[1])
if holder ~= token then return {0, holder:sub(1, 4096), left} end
redis.call('PEXPIRE', KEYS[1], string.format('%d', math.max(left, tonumber(ttl))))
return {1}
