#!/usr/bin/env bash
# Runs the Go tests on each server version that the docs name. Where a Docker
# engine answers, the servers are Debian's, and the one-server tests run.
# Otherwise they come from conda-forge, and Sentinel and Cluster are tested too.
# LUALOCK_TEST_BACKEND (docker or local) overrides that choice.
#
# With the argument "clients", it runs the Python and Node tests instead, on the
# oldest versions of those languages. They come from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
# shellcheck source=tools/server.sh
. tools/server.sh

in_docker() {
	local server image several_servers='Topolog|Sentinel|Cluster|MinReplicas|Quorum'
	for server in "bullseye redis-server" "bookworm redis-server" "trixie redis-server" "trixie valkey-server"; do
		# shellcheck disable=SC2086 # a suite and a package
		image=$(tools/debian-image.sh $server)
		LUALOCK_TEST_IMAGE=$image LUALOCK_TEST_BACKEND=docker LUALOCK_TEST_REQUIRE=1 \
			go test -count=1 -p 1 -parallel 8 -skip "$several_servers" \
			. ./scripts ./cmd/... ./internal/cli/keyspace ./internal/testing/behaviour... || status=1
	done
}

# need_from_conda PREFIX PROGRAM PACKAGE installs the package, unless the prefix has the program.
need_from_conda() {
	[ -x "$1/bin/$2" ] && return
	have micromamba || die "micromamba is missing: it fetches $3 from conda-forge. Install it and run again"
	say "$3 is missing: installing it into $1"
	micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$3" >&2
}

# The newest Redis libraries need newer languages, so only the oldest ones are tested here.
oldest_languages() {
	local python=$PWD/.cache/languages/python node=$PWD/.cache/languages/node
	need_from_conda "$python" python python=3.9
	need_from_conda "$node" node nodejs=18
	OLDEST_PYTHON=$python/bin/python tools/python.sh install
	tools/node.sh install
	need_server
	say "testing on $(.cache/python/oldest/bin/python --version) and Node $("$node/bin/node" --version)"
	PATH=$node/bin:$PATH LUALOCK_TEST_REQUIRE=1 go test -count=1 -p 1 -parallel 8 -run '^Test(Python|Node)/oldest' ./clients/...
}

# from_conda PRODUCT PACKAGE VERSION tests on one server. PRODUCT is its name in the tests' report.
from_conda() {
	local server="$1 $3" prefix=$PWD/.cache/servers/$2-$3 packages
	need_from_conda "$prefix" redis-server "$2==$3"

	say "testing on $server"
	packages=$(packages_except clients faultrun)
	local report=$prefix/report
	: >"$report"
	# shellcheck disable=SC2086 # one word for each package
	PATH=$prefix/bin:$PATH LUALOCK_TEST_BACKEND=local LUALOCK_TEST_REQUIRE=1 LUALOCK_TEST_REPORT=$report \
		go test -count=1 -p 1 -parallel 8 -skip '^Test(Python|Node|Java|Mixed)' $packages || status=1

	# Each package that started a server has reported the version that this server gave in INFO.
	cat "$report"
	if [ ! -s "$report" ] || grep -qvF ": $server as a local process" "$report"; then
		say "the tests did not all run on $server"
		status=1
	fi
}

need_go
if [ "${1:-}" = clients ]; then
	oldest_languages
	exit
fi

backend=${LUALOCK_TEST_BACKEND:-}
if [ -z "$backend" ]; then
	if docker version >/dev/null 2>&1; then backend=docker; else backend=local; fi
fi

need_twemproxy
status=0
case $backend in
docker) in_docker ;;
local)
	from_conda Redis redis-server 6.2.5
	from_conda Redis redis-server 8.8.0
	from_conda Valkey valkey-server 9.1.0
	;;
*) die "LUALOCK_TEST_BACKEND is '$backend': want docker or local" ;;
esac
exit "$status"
