#!/usr/bin/env bash
# Serves the Node client. "install" gets what its tests need, and "lint" runs
# its static checks, after getting the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
cd clients/node

# need_modules runs npm ci, unless it has already run on this Node and these files.
need_modules() {
	need node nodejs
	need npm npm
	local recipe
	recipe=$(node --version && cat package.json package-lock.json)
	[ "$(cat node_modules/.recipe 2>/dev/null)" = "$recipe" ] && return
	say "clients/node: npm ci"
	npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
	printf '%s\n' "$recipe" >node_modules/.recipe
}

case ${1:-} in
install) need_modules ;;
lint)
	need_modules
	status=0
	say "clients/node: eslint"
	node_modules/.bin/eslint --max-warnings 0 . || status=1
	say "clients/node: tsc"
	node_modules/.bin/tsc --project . || status=1
	exit "$status"
	;;
*) die "usage: tools/node.sh install|lint" ;;
esac
