local function holds(who)
  if kind ~= 'shared' then return value == who end
  local expiry = redis.call('ZSCORE', KEYS[1], who)
  return expiry and tonumber(expiry) > now()
end

local function last_expiry() return tonumber(redis.call('ZRANGE', KEYS[1], '-1', '-1', 'WITHSCORES')[2]) or 0 end

-- Gives who a hold of at least ms: a share if share_limit is set, else the whole lock.
-- Renewing starts with a write that a full server accepts.
local function grant(who, ms, share_limit)
  if share_limit then
    if kind == 'shared' then
      local expired = redis.call('ZCOUNT', KEYS[1], '1', digits(now()))
      redis.call('ZREMRANGEBYRANK', KEYS[1], '1', digits(math.min(expired, 100)))
    end
    local expiry = math.max(now() + ms, tonumber(redis.call('ZSCORE', KEYS[1], who) or 0))
    local last = math.max(expiry, last_expiry())
    redis.call('ZADD', KEYS[1], digits(-share_limit), MARKER, digits(expiry), who)
    redis.call('PEXPIRE', KEYS[1], digits(last - now()))
    kind, value, limit = 'shared', nil, share_limit
  elseif value == who then
    redis.call('PEXPIRE', KEYS[1], digits(math.max(ms, redis.call('PTTL', KEYS[1]))))
  else
    redis.call('SET', KEYS[1], who, 'PX', digits(ms))
    kind, value, limit = 'string', who, nil
  end
end
