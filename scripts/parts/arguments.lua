local function refuse(why) return redis.error_reply('ERR lualock: ' .. why) end
local function is_count(arg) return arg and #arg <= 10 and arg:find('^[1-9]%d*$') end
local token = ARGV[1]
if (KEYS[1] or '') == '' or (token or '') == '' then return refuse('the name and the token must not be empty') end
if KEYS[2] == '' or KEYS[3] == '' then return refuse('a key must not be empty') end
