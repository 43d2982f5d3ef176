#!/usr/bin/env bash
# Runs one part of the tests with the race detector on real Redis, after getting
# what that takes.
#
#   tools/test.sh go|python|node|java|mixed|worker [ARGUMENTS OF GO TEST]
#
# LUALOCK_TEST_IMAGE and LUALOCK_TEST_BACKEND (docker or local) override the
# choice of server.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
# shellcheck source=tools/server.sh
. tools/server.sh

# lualockgoredis requires the oldest go-redis that it supports. It is also tested with this one.
newest_goredis=v9.24.1

part=${1:-}
case $part in
go)
	need redis-cli redis-tools
	need_postgres
	need_promtool
	need_twemproxy
	;;
python | node | java) "tools/$part.sh" install ;;
mixed)
	tools/python.sh install
	tools/node.sh install
	tools/java.sh install
	;;
worker) [ -n "${LUALOCK_TEST_WORKER:-}" ] || die "set LUALOCK_TEST_WORKER to your worker's command: see docs/protocol.md" ;;
*) die "usage: tools/test.sh go|python|node|java|mixed|worker [ARGUMENTS OF GO TEST]" ;;
esac
shift

need_go
# The race detector needs a C compiler and the C library's headers.
need "$(go env CC | cut -d' ' -f1)" gcc libc6-dev
if have apt-get && [ ! -e /usr/include/stdlib.h ]; then
	say "the C headers are missing: installing libc6-dev"
	apt_get install libc6-dev
fi
need_server

# go test hides a passing package's output, and with it the server's version.
LUALOCK_TEST_REPORT=$(mktemp)
work=$(mktemp -d)
output=$work/output
trap 'cat "$LUALOCK_TEST_REPORT"; rm -rf "$LUALOCK_TEST_REPORT" "$work"' EXIT
export LUALOCK_TEST_REPORT LUALOCK_TEST_REQUIRE=1 CGO_ENABLED=1

# The race detector would otherwise sleep for a second at the end of every process.
export GORACE="atexit_sleep_ms=0 ${GORACE:-}"

# One package at a time: the fault run or a set of JVMs takes every core, and would starve the leases of other tests.
go_test() { go test -race -count=1 -p 1 -parallel 8 -timeout 8m "$@"; }

test_only_go() { go_test -skip '^Test(Python|Node|Java|Mixed|Worker$)' "$@"; }

# Apart from the fault run, Go's tests mostly wait, so two packages can share the machine.
test_module() {
	# shellcheck disable=SC2046 # a package's path has no spaces
	test_only_go -p 2 "$@" $(packages_except faultrun)
}

# test_newest_goredis upgrades a copy of go.mod, so that the tree stays as it is.
test_newest_goredis() (
	say "./lualockgoredis: go-redis $newest_goredis"
	cd lualockgoredis
	cp go.mod go.sum "$work"
	export GOTOOLCHAIN=auto # it may need a newer Go than the library does
	go get -modfile "$work/go.mod" "github.com/redis/go-redis/v9@$newest_goredis" &&
		go_test -modfile "$work/go.mod" "$@" ./...
)

test_go() {
	local status=0
	each_module test_module "$@" || status=1
	test_only_go "$@" ./internal/testing/faultrun || status=1
	test_newest_goredis "$@" || status=1
	return "$status"
}

# The Go part takes what the others leave, so a new test always belongs to one of them.
case $part in
go) test_go "$@" ;;
python) go_test -run '^TestPython' "$@" ./clients/... ;;
node) go_test -run '^TestNode' "$@" ./clients/... ;;
java) go_test -run '^TestJava' -timeout 20m "$@" ./clients/... ;; # it starts several hundred JVMs
mixed) go_test -run '^TestMixed' "$@" ./clients/... ./internal/testing/faultrun ;;
worker) go_test -run '^TestWorker$' "$@" -v ./clients/scenarios ;;
esac | tee "$output"

# go test succeeds even if its patterns match no test.
awk '/^ok/ && !/no tests to run/ { ran = 1 } END { exit !ran }' "$output" || die "no test ran"
