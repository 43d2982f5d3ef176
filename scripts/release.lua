-- Frees a lock.
--
-- KEYS[1]  the lock's name
-- ARGV[1]  token
-- Reply    1: released; 0: not the owner
local token = ARGV[1]
if #KEYS < 1 or KEYS[1] == '' or not token or token == '' then
  return redis.error_reply('ERR lualock: the name and the token must not be empty')
end

if redis.call('TYPE', KEYS[1]).ok ~= 'string' or redis.call('GET', KEYS[1]) ~= token then return 0 end
return redis.call('DEL', KEYS[1])
