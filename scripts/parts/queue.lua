-- The queue is a ring linked by the fields 'next:<token>' and 'prev:<token>', in which the
-- empty token is both ends. It keeps time by its own TTL, so it needs no TIME: the field
-- 'until' is what its clock will show when the key expires.
local queue_kind = KEYS[2] and KEYS[2] ~= KEYS[1] and redis.call('TYPE', KEYS[2]).ok
local queue_now = 0
if queue_kind == 'hash' then
  local header = redis.call('HMGET', KEYS[2], 'lualock:queue', 'until')
  if header[1] == '1' then queue_kind, queue_now = 'queue', header[2] - redis.call('PTTL', KEYS[2]) end
end

-- 'place:<token>' is: end, ttl, limit or -1, TIME less the queue's clock, #channel, channel .. message.
local function read_place(who)
  local place = redis.call('HGET', KEYS[2], 'place:' .. who)
  local ends, ttl, share_limit, offset, length, rest = place:match('^(%S+) (%S+) (%S+) (%S+) (%S+) (.*)$')
  return {
    left = ends - queue_now, ttl = tonumber(ttl), limit = share_limit ~= '-1' and tonumber(share_limit) or nil,
    offset = tonumber(offset), channel = rest:sub(1, tonumber(length)), message = rest:sub(length + 1),
  }
end
