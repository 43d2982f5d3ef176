-- A fence is the time in microseconds, so it keeps rising after its key is gone.
-- Returns nil if last, the reply to GET, is something other than a fence.
local function next_fence(last)
  if last and not (type(last) == 'string' and #last == 16 and last:find('^%d+$')) then return nil end
  if last and last + 1 >= 2 ^ 53 then return nil end -- beyond it, adding 1 can change nothing
  local time = redis.call('TIME')
  return math.max(time[1] * 1000000 + time[2], (last or 0) + 1)
end
