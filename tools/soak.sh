#!/usr/bin/env bash
# Keeps every configuration under faults for DURATION (15m), and prints a table
# of counts. SEED repeats a schedule. Each fault is applied once at least, which
# takes about a minute. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

export LUALOCK_TEST_SEED=${SEED:-$RANDOM$RANDOM} LUALOCK_TEST_SOAK=${DURATION:-15m}
say "make soak SEED=$LUALOCK_TEST_SEED DURATION=$LUALOCK_TEST_SOAK"
# Every wait in the run has a bound of its own.
exec tools/test.sh go -timeout 0 -run '^TestEachConfigurationKeepsItsPromisesUnderFaults$' "$@"
