-- Redis embeds Lua 5.1, and its scripts may not create globals or reach the system.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "cjson" }
not_globals = { "io", "os", "print", "require", "dofile", "loadfile", "module", "package", "debug" }
max_line_length = 120
-- The parts are checked where they stand whole, in the scripts.
exclude_files = { "scripts/parts" }
