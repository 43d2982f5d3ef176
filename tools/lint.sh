#!/usr/bin/env bash
# Runs every static check, after getting the tools, and fails if any did.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

# need_go_tool PACKAGE VERSION builds the program once, and puts it on PATH.
need_go_tool() {
	local bin=${XDG_CACHE_HOME:-$HOME/.cache}/lualock/${1##*/}-$2
	PATH=$bin:$PATH
	[ -x "$bin/${1##*/}" ] && return
	say "${1##*/} $2 is missing: building it into $bin"
	# It may need a newer Go than the library does.
	GOBIN=$bin GOTOOLCHAIN=auto CGO_ENABLED=0 go install "$1@v$2"
}

# on_sources PATTERN COMMAND... runs the command on the files of that name.
on_sources() {
	say "${*:2}"
	sources "$1" | tr '\n' '\0' | xargs -0 -r "${@:2}"
}

need_go
need luacheck lua-check
need shellcheck shellcheck
need_go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint 2.15.0
need_go_tool github.com/rhysd/actionlint/cmd/actionlint 1.7.12

status=0
unformatted=$(on_sources '*.go' gofmt -d) || status=1
if [ -n "$unformatted" ]; then
	printf '%s\n' "$unformatted"
	status=1
fi
each_module go vet ./... || status=1
each_module golangci-lint run --config "$PWD/.golangci.yml" ./... || status=1
each_module go mod tidy -diff || status=1
on_sources '*.lua' luacheck --quiet --no-color || status=1
on_sources '*.sh' shellcheck -x .ci/run || status=1
say actionlint
actionlint .github/workflows/*.yml || status=1
tools/python.sh lint || status=1
tools/node.sh lint || status=1
tools/java.sh lint || status=1
exit "$status"
