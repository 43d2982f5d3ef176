-- Gives an expiry to a string that has none, unless the string has changed since the caller read
-- it. The expiry is a point in time and not a duration, so that restore.lua can later tell it from
-- an expiry that someone else has set.
--
-- KEYS[1]  the key
-- ARGV[1]  the value that it must still have, or the start of a large one
-- ARGV[2]  the length that the value must still have
-- ARGV[3]  when it is to expire, in epoch ms on the server's clock
-- Reply    1: it has that expiry now; 0: left alone
--
-- Code generated from lualock's scripts/src/expire.lua by make generate. DO NOT EDIT.

if #KEYS ~= 1 or #ARGV ~= 3 or not ARGV[2]:find('^%d+$') or not ARGV[3]:find('^[1-9]%d*$') then
  return redis.error_reply('ERR lualock: want a key, its value, its length and a time in epoch ms')
end

if redis.call('TYPE', KEYS[1]).ok ~= 'string' or redis.call('PTTL', KEYS[1]) ~= -1 then return 0 end
if redis.call('STRLEN', KEYS[1]) ~= tonumber(ARGV[2]) then return 0 end
if redis.call('GETRANGE', KEYS[1], '0', tostring(#ARGV[1] - 1)) ~= ARGV[1] then return 0 end
return redis.call('PEXPIREAT', KEYS[1], ARGV[3])
