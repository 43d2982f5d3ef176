-- Moves a hold to a new token. The new lease is ttl, even if the old one had more time left.
-- If the call is repeated, it renews the new token's hold.
--
-- KEYS[1]  the lock's name
-- KEYS[2]  optional: its fence key, to get a fence
-- ARGV[1]  the new token
-- ARGV[2]  ttl in ms
-- ARGV[3]  the old token
-- ARGV[4]  optional: the limit that the hold must be shared under; '' takes any hold
-- ARGV[5]  optional: '1' asks for the details that a client needs to give the hold back
-- ARGV[6]  optional: '1' only moves. If the new token has the hold already, the reply is {1} and
--          nothing changes.
-- ARGV[7]  optional: '1' takes only an exclusive hold
-- Reply    {1} or {1, fence}: moved, and at least ttl remains
--          {0}: the old token holds nothing
--          {-1}: its hold has another limit, or is shared and a fence or an exclusive hold was asked for
--          With details, the first two are {1, fence or 0, ms that the key had left before} and
--          {0, holder}. holder is '' unless another token has an exclusive hold. For a share, the
--          first has a fourth element: the ms that the share itself had left.

-- #include shared/arguments.lua
-- #include shared/digits.lua
-- #include shared/value.lua
-- #include shared/lock.lua
-- #include shared/fence.lua

local token, ttl, old_token = ARGV[1], ARGV[2], ARGV[3] or ''
local limit = ARGV[4] ~= '' and ARGV[4]
local details, only_move, only_exclusive = ARGV[5] == '1', ARGV[6] == '1', ARGV[7] == '1'

if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
if token:sub(1, 8) == 'lualock:' then return refuse('a token must not start with lualock:') end
if not is_count(ttl) then return refuse('the ttl must be 1 to 9999999999 ms') end
if old_token == '' then return refuse('the old token must not be empty') end
if KEYS[2] == KEYS[1] then return refuse('the fence needs a key of its own') end
if limit and limit ~= '0' and not is_count(limit) then return refuse('the limit must be 0 or more') end
if (ARGV[5] or '') ~= '' and not details then return refuse('the request for details must be 1') end
if (ARGV[6] or '') ~= '' and not only_move then return refuse('the request to only move must be 1') end
if (ARGV[7] or '') ~= '' and not only_exclusive then return refuse('the request for an exclusive hold must be 1') end

local lock = read_lock(math.max(#token, #old_token))
local moved_already = holds(lock, token)
if moved_already and only_move then return {1} end
-- A value that starts with 'lualock:' is not a token. For example, release.lua writes one to keep
-- a lock taken, and nobody may resume that.
if not moved_already and (old_token:sub(1, 8) == 'lualock:' or not holds(lock, old_token)) then
  return {0, details and (lock.holder or ''):sub(1, 4096) or nil}
end
if limit and tonumber(limit) ~= lock.limit then return {-1} end
if (KEYS[2] or only_exclusive) and lock.kind == 'shared' then return {-1} end

-- The fence is worked out before any write, because a bad fence key refuses the whole call.
local fence = KEYS[2] and next_fence(redis.pcall('GET', KEYS[2]))
if KEYS[2] and not fence then return refuse('the fence key holds something else') end

local ms_left = details and redis.call('PTTL', KEYS[1])
local share_ms_left = details and lock.kind == 'shared'
  and redis.call('ZSCORE', KEYS[1], moved_already and token or old_token) - now(lock) or nil

if lock.kind == 'shared' and not moved_already then
  redis.call('ZREM', KEYS[1], old_token)
elseif not moved_already then
  -- The grant below overwrites an exclusive hold. A server whose memory is full accepts that only
  -- after another write, so the old hold is renewed first.
  grant(lock, old_token, tonumber(ttl))
end
grant(lock, token, tonumber(ttl), lock.limit)
if fence then redis.call('SET', KEYS[2], digits(fence), 'PX', FENCE_TTL_MS) end
return details and {1, fence or 0, ms_left, share_ms_left} or {1, fence}
