#!/usr/bin/env bash
# Breaks safety code in a copy of the tree, one break at a time, and fails if a
# test misses one. ONLY keeps the breaks whose names contain that text.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
# shellcheck source=tools/server.sh
. tools/server.sh

need_go
need git git
need_server
need_postgres
tools/python.sh install
tools/node.sh install

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
# The copy has the changes that are not yet committed, and shares the installed tools.
git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf - | tar -xf - -C "$copy"
ln -s "$PWD/.cache" "$copy/.cache"
ln -s "$PWD/clients/node/node_modules" "$copy/clients/node/node_modules"
"$copy/tools/java.sh" install

# Python would take a cached module for a file that was put back within the same second.
LUALOCK_TEST_REQUIRE=1 PYTHONDONTWRITEBYTECODE=1 go run ./internal/testing/mutate -tree "$copy" -only "${ONLY:-}"
