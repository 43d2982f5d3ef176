#!/usr/bin/env bash
# Serves the Node client. "install" gets what its tests need, "install-bench"
# gets the benchmark's peers, and "lint" runs the static checks of the client and
# the benchmark, after getting the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

# need_modules DIRECTORY runs npm ci there, unless it has already run on this Node and these files.
need_modules() (
	cd "$1"
	need node nodejs
	need npm npm
	local recipe
	recipe=$(node --version && cat package.json package-lock.json)
	[ "$(cat node_modules/.recipe 2>/dev/null)" = "$recipe" ] && return
	say "$1: npm ci"
	npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
	printf '%s\n' "$recipe" >node_modules/.recipe
)

case ${1:-} in
install) need_modules clients/node ;;
install-bench) need_modules bench/node ;;
lint)
	need_modules clients/node
	need_modules bench/node
	bin=$PWD/clients/node/node_modules/.bin
	status=0
	for directory in clients/node bench/node; do
		say "$directory: eslint"
		(cd "$directory" && "$bin/eslint" --max-warnings 0 .) || status=1
		say "$directory: tsc"
		"$bin/tsc" --project "$directory" || status=1
	done
	exit "$status"
	;;
*) die "usage: tools/node.sh install|install-bench|lint" ;;
esac
