#!/usr/bin/env bash
# Keeps every configuration under faults for DURATION (30m), and prints a table
# of counts. SEED repeats a schedule. Each fault is applied once at least, which
# takes three or four minutes. MIXED=1 adds Python, Node and Java clients, on
# the configurations that they support. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
# shellcheck source=tools/server.sh
. tools/server.sh

need_go
need_server
test=TestEachConfigurationKeepsItsPromisesUnderFaults
if [ -n "${MIXED:-}" ]; then
	tools/python.sh install
	tools/node.sh install
	tools/java.sh install
	test=TestMixedClientsKeepTheirPromisesUnderFaults
fi

export LUALOCK_TEST_SEED=${SEED:-$RANDOM$RANDOM} LUALOCK_TEST_SOAK=${DURATION:-30m} LUALOCK_TEST_REQUIRE=1
say "make soak SEED=$LUALOCK_TEST_SEED DURATION=$LUALOCK_TEST_SOAK${MIXED:+ MIXED=1}"
# The race detector would leave time for too few holds; make test runs the same jobs under it.
# Every wait in the run has a bound of its own. Given no package, go test shows what the run prints.
exec go test -C internal/testing/faultrun -count=1 -parallel 8 -timeout 0 -run "^$test\$" "$@"
