-- Redis embeds Lua 5.1, and its scripts may not create globals or reach the system.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "cjson" }
not_globals = { "io", "os", "print", "require", "dofile", "loadfile", "module", "package", "debug" }
max_line_length = 120
-- A source uses names that a shared file defines, and luacheck sees one file at a time. So undefined
-- names (113) and unused definitions (211) are checked only in the generated scripts, which have both.
files["scripts/src"] = { ignore = { "113" } }
files["scripts/src/shared"] = { ignore = { "211" } }
