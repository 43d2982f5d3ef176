-- Runs one published script for several calls. Each has as many keys, and as many arguments, as the others.
--
-- KEYS     the first call's keys, then the second's, and so on
-- ARGV[1]  the number of calls; their arguments follow, in the same order
-- Reply    for each call, 1 if the script answered 1, -1 if it failed, and otherwise 0

local KEYS, ARGV = KEYS, ARGV -- each use of a global is a lookup
local calls = tonumber(ARGV[1])
local key_count, arg_count = #KEYS / calls, (#ARGV - 1) / calls
local answers = {}

-- #shortcut

local function script(KEYS, ARGV) -- luacheck: ignore KEYS ARGV (they stand in for the globals)
-- #script
end

local keys, args = {}, {}
for call = 1, calls do
  if not answers[call] then
    for i = 1, key_count do keys[i] = KEYS[(call - 1) * key_count + i] end
    for i = 1, arg_count do args[i] = ARGV[(call - 1) * arg_count + i + 1] end
    -- One call's failure must not hide that others are done.
    local ran, answer = pcall(script, keys, args)
    answers[call] = not ran and -1 or answer == 1 and 1 or 0
  end
end
return answers
