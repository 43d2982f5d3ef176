-- Hands the lock to the first waiters for as long as it has room for them, and drops dead waiters
-- on the way. Returns true if it is the caller's turn, which means that nobody waits ahead of
-- caller_token. It updates lock and queue to match what it wrote, and may set lock.time.
--
-- It looks at no more than 100 waiters, because the server does nothing else while a script runs.
local function serve_queue(lock, queue, caller_token)
  for _ = 1, 100 do
    local first = queue.kind == 'queue' and redis.call('HGET', KEYS[2], 'next:')
    if not first or first == caller_token then return true end
    local place = read_place(queue, first)
    if place.left > 0 then
      -- A share needs the server's time, but a caller with an exclusive hold may not be allowed
      -- to run TIME. So the time is estimated from the place, unless it is known already.
      if place.limit then lock.time = lock.time or queue.clock + place.offset end
      if not has_room(lock, place.limit) then return false end
      -- SET overwrites a released key of any type, but ZADD needs the key to be gone.
      if place.limit and lock.kind == 'released' then redis.call('DEL', KEYS[1]) end
      -- The waiter may have died since it last refreshed its place. Its hold lasts no longer than
      -- the place would have, so all dead waiters together delay the queue by one place's time.
      grant(lock, first, math.min(place.left, place.ttl), place.limit)
      -- An ACL may forbid the channel, and pcall lets the hand-off finish all the same. The waiter
      -- then learns of its hold the next time that it asks.
      if place.channel ~= '' then redis.pcall('PUBLISH', place.channel, place.message) end
    end
    -- The waiter leaves only after its grant. If the script is aborted at the grant, as it can be
    -- while a Cluster slot migrates, the waiter still has its place.
    leave_queue(queue, first)
  end
  return false
end
