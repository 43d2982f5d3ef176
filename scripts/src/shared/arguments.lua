-- Redis does not undo the writes of a script that fails halfway. So a script checks all its
-- arguments before its first write.

-- Returns the error reply for a call that the script will not carry out.
local function refuse(why)
  return redis.error_reply('ERR lualock: ' .. why)
end

-- Reports whether arg is a whole number from 1 to 9999999999, written in plain digits.
local function is_count(arg)
  return arg and #arg <= 10 and arg:find('^[1-9]%d*$')
end
