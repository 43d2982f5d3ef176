-- This is the fast path of release.lua, for all the calls at once: if nobody waits for any of the
-- locks, one DEL ends the exclusive holds. It leaves every other call without an answer.
--
-- It goes into merged.lua, and uses that file's variables.
-- luacheck: globals calls key_count arg_count answers
if key_count == 2 and arg_count == 1 then
  local names, queues, freed, is_freed = {}, {}, {}, {}
  for call = 1, calls do names[call], queues[call] = KEYS[2 * call - 1], KEYS[2 * call] end
  if redis.call('EXISTS', unpack(queues)) == 0 then
    -- As there, only the start of each value is read if that is allowed.
    local known, allowed = pcall(redis.acl_check_cmd, 'GETRANGE', KEYS[1], '0', '0')
    local values = not (known and allowed) and redis.call('MGET', unpack(names))
    for call, name in ipairs(names) do
      local token = ARGV[call + 1]
      if token ~= '' and #token < 512 and not is_freed[name]
          and token == (values and values[call] or not values and redis.pcall('GETRANGE', name, '0', '511')) then
        freed[#freed + 1], is_freed[name], answers[call] = name, true, 1
      end
    end
    if freed[1] then redis.call('DEL', unpack(freed)) end
  end
end
