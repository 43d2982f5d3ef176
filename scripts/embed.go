// Package scripts holds the Lua files that the lualock command sends.
// Every Lua file in this directory is generated from its source in src.
package scripts

import _ "embed" // for the directives below

//go:generate go run ./internal/generate

// Each script opens with its keys, arguments and reply.
var (
	//go:embed inspect.lua
	Inspect string
	//go:embed reap.lua
	Reap string
	//go:embed expire.lua
	Expire string
	//go:embed restore.lua
	Restore string
)
