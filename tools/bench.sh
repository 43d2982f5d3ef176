#!/usr/bin/env bash
# Measures lualock beside its peers, prints the tables and redraws the chart.
# Then it measures lualock under overload. It takes about 40 minutes, and needs Linux.
# Arguments go to the program: "-part go", "-part python" or "-part overload" runs
# one part alone, and -h lists the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

need_go
# Docker's port forwarding would be most of what is measured.
need_local_server
[ $# -gt 0 ] || set -- -chart ../docs/performance.svg
cd bench
LUALOCK_TEST_BACKEND=local go run . "$@"
