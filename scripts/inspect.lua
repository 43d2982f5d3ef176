-- Reports who holds a lock, and writes nothing.
--
-- KEYS[1]  the lock's name
-- Reply    {} if free, or {holder, ms left}; holder is '' if the key is no string
local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'none' then return {} end
return {kind == 'string' and redis.call('GET', KEYS[1]):sub(1, 4096) or '', redis.call('PTTL', KEYS[1])}
