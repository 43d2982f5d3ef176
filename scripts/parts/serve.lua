-- Its first write is one that a full server accepts, whether or not who has a place.
local function leave_queue(who)
  if queue_kind ~= 'queue' then return end
  local links = redis.call('HMGET', KEYS[2], 'prev:' .. who, 'next:' .. who)
  redis.call('HDEL', KEYS[2], 'prev:' .. who, 'next:' .. who, 'place:' .. who)
  if links[1] == '' and links[2] == '' then
    redis.call('DEL', KEYS[2])
    queue_kind, queue_now = 'none', 0
  elseif links[1] then
    redis.call('HSET', KEYS[2], 'next:' .. links[1], links[2], 'prev:' .. links[2], links[1])
  end
end

local function live_shares() return redis.call('ZCOUNT', KEYS[1], '(' .. digits(now()), '+inf') end

-- kind is 'released' while a freed key is kept to be overwritten: a script that deletes a
-- key of a migrating slot cannot touch it again.
local function admits(share_limit)
  if kind == 'none' or kind == 'released' then return true end
  return kind == 'shared' and share_limit == limit and (limit == 0 or live_shares() < limit)
end

-- Hands the lock to the waiters at the head, as far as it admits them, and drops the dead.
-- A grant lasts no longer than the place would have, so all dead waiters together stall the
-- queue for one place. Returns whether it is this token's turn.
local function serve_queue()
  for _ = 1, 100 do
    local head = queue_kind == 'queue' and redis.call('HGET', KEYS[2], 'next:')
    if not head or head == token then return true end
    local place = read_place(head)
    if place.left > 0 then
      if place.limit then clock = clock or queue_now + place.offset end
      if not admits(place.limit) then return false end
      if place.limit and kind == 'released' then redis.call('DEL', KEYS[1]) end
      grant(head, math.min(place.left, place.ttl), place.limit)
      -- An ACL may forbid the channel. The waiter then finds out when it next looks.
      if place.channel ~= '' then redis.pcall('PUBLISH', place.channel, place.message) end
    end
    leave_queue(head)
  end
  return false
end
