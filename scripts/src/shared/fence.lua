-- A fence is a number that rises with every grant. The fence key holds the last one, as a string
-- of 16 digits. A fence is at least the server's time in microseconds, so fences keep rising
-- after that key has expired.

local FENCE_TTL_MS = '60000'

-- Returns the next fence, or nil if the fence key holds something other than a fence.
-- last is the reply to GET under pcall: a string, false for no key, or a table for a type error.
local function next_fence(last)
  if last and not (type(last) == 'string' and #last == 16 and last:find('^%d+$')) then return nil end
  -- Lua's numbers are doubles. From 2^53 on, adding 1 can leave a number unchanged.
  if last and last + 1 >= 2 ^ 53 then return nil end
  local time = redis.call('TIME')
  return math.max(time[1] * 1000000 + time[2], (last or 0) + 1)
end
