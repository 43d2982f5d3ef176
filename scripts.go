package lualock

import (
	_ "embed"

	"github.com/lualock/lualock/internal/protocol"
)

// The logic of the locks is in these scripts, which other languages run too.
// Each opens with its keys, arguments and reply.
var (
	//go:embed scripts/acquire.lua
	acquireSource string
	//go:embed scripts/extend.lua
	extendSource string
	//go:embed scripts/release.lua
	releaseSource string
	//go:embed scripts/resume.lua
	resumeSource string
	//go:embed scripts/reap.lua
	reapSource string
	//go:embed scripts/inspect.lua
	inspectSource string
)

// scripts are given to every Store.
var scripts = protocol.Scripts{
	Acquire: protocol.NewScript(acquireSource),
	Extend:  protocol.NewScript(extendSource),
	Release: protocol.NewScript(releaseSource),
	Resume:  protocol.NewScript(resumeSource),
	Reap:    protocol.NewScript(reapSource),
	Inspect: protocol.NewScript(inspectSource),

	MergedExtend:  protocol.NewScript(protocol.MergedExtend(extendSource)),
	MergedRelease: protocol.NewScript(protocol.MergedRelease(releaseSource)),
}
