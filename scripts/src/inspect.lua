-- Reports who holds a lock and who waits for it. It writes nothing.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its queue
-- ARGV[1]  optional: '1' asks for details
-- Reply    {shared, waiters, holder, ms left, holder, ms left, ...}. shared is 1 or 0. There are
--          at most 1,000 holders, in the order in which they expire. holder is '' if the key is
--          not a lock, and ms left is -1 if it never expires. Only the first 256 places are
--          checked, so waiters also counts any dead ones behind those.
--          With details, {limit, cut, n, token, limit, ms left, ...} comes before the holders. The
--          first limit is that of the shared holds, or -1 if there are none. cut is 1 if holders
--          were left out. Then come the first n live waiters, at most 100: each has the limit that
--          it asks for, or -1 for an exclusive hold, and the ms until it loses its place. To find
--          them, up to 1,000 places are checked.

-- #include shared/arguments.lua
-- #include shared/digits.lua
-- #include shared/value.lua
-- #include shared/lock.lua
-- #include shared/queue.lua

if (KEYS[1] or '') == '' then return refuse('the name must not be empty') end
local details = ARGV[1] == '1'

local lock = read_lock(0)
local queue = read_queue()

local waiters, listed = 0, {}
if queue.kind == 'queue' then
  -- The hash has three fields for each waiter, and four more: 'lualock:queue', 'until', 'next:'
  -- and 'prev:'. The search for dead waiters is limited, so that a long queue cannot make it slow.
  waiters = (redis.call('HLEN', KEYS[2]) - 4) / 3
  local token, to_list = '', details and 100 or 0
  for position = 1, math.min(waiters, 1000) do
    if position > 256 and #listed == to_list then break end
    token = redis.call('HGET', KEYS[2], 'next:' .. token)
    local place = read_place(queue, token)
    if place.left <= 0 then
      waiters = waiters - 1
    elseif #listed < to_list then
      listed[#listed + 1] = {token:sub(1, 4096), place.limit or -1, place.left}
    end
  end
end

local holders = {}
if lock.kind == 'shared' then
  -- One more than the reply takes shows whether any are left out.
  local time = now(lock)
  local shares = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. digits(time), '+inf', 'WITHSCORES', 'LIMIT', '0', '1001')
  for i = 1, #shares, 2 do holders[#holders + 1] = {shares[i], shares[i + 1] - time} end
elseif lock.kind ~= 'none' then
  holders[1] = {(lock.holder or ''):sub(1, 4096), redis.call('PTTL', KEYS[1])}
end

-- The reply is flat, because some proxies cannot pass on a list of lists.
local reply = {lock.kind == 'shared' and 1 or 0, waiters}
local function add(fields)
  for _, field in ipairs(fields) do reply[#reply + 1] = field end
end
if details then add({lock.limit or -1, #holders > 1000 and 1 or 0, #listed}) end
for _, waiter in ipairs(listed) do add(waiter) end
for i = 1, math.min(#holders, 1000) do add(holders[i]) end
return reply
