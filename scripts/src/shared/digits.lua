-- Formats a whole number for a command. Lua itself would write a large number with an
-- exponent, such as 1.8e+15, which is not an integer to Redis and also loses digits.
local function digits(number)
  return string.format('%d', number)
end
