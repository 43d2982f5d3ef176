#!/usr/bin/env bash
# Runs every module's tests with the race detector on real Redis, after getting
# what that takes. Arguments go to go test. LUALOCK_TEST_IMAGE and
# LUALOCK_TEST_BACKEND (docker or local) override the choice of server.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

official=redis:7
debian=lualock-test:bookworm-redis

is_local() { docker image inspect "$1" >/dev/null 2>&1; }

pull() {
	say "pulling $1"
	# macOS has no timeout command.
	if have timeout; then timeout 30 docker pull -q "$1"; else docker pull -q "$1"; fi >&2
}

# find_image prints an image's name. One that is here already wins, so that a
# machine with no registry waits for a pull only once.
find_image() {
	if is_local "$official"; then
		echo "$official"
	elif is_local "$debian"; then
		echo "$debian"
	elif pull "$official"; then
		echo "$official"
	else
		say "$official cannot be pulled"
		tools/debian-image.sh
	fi
}

choose_server() {
	if [ -n "${LUALOCK_TEST_IMAGE:-}" ] && [ "${LUALOCK_TEST_BACKEND:-}" != local ]; then
		return
	fi
	case ${LUALOCK_TEST_BACKEND:-} in
	local) need_local_server ;;
	docker) LUALOCK_TEST_IMAGE=$(find_image) ;;
	"")
		if ! docker version >/dev/null 2>&1 || ! LUALOCK_TEST_IMAGE=$(find_image); then
			say "no Docker engine, or no image for it: using a local redis-server"
			LUALOCK_TEST_BACKEND=local
			need_local_server
		fi
		;;
	*) die "LUALOCK_TEST_BACKEND is '$LUALOCK_TEST_BACKEND': want docker or local" ;;
	esac
}

need_go
# The race detector needs a C compiler and the C library's headers.
need "$(go env CC | cut -d' ' -f1)" gcc libc6-dev
if have apt-get && [ ! -e /usr/include/stdlib.h ]; then
	say "the C headers are missing: installing libc6-dev"
	apt_get install libc6-dev
fi
need redis-cli redis-tools
tools/python.sh install
tools/node.sh install
choose_server

# dockertest does not read the docker command's contexts.
if [ -z "${DOCKER_HOST:-}" ] && host=$(docker context inspect -f '{{.Endpoints.docker.Host}}' 2>/dev/null); then
	export DOCKER_HOST=$host
fi

# go test hides a passing package's output, and with it the server's version.
LUALOCK_TEST_REPORT=$(mktemp)
trap 'cat "$LUALOCK_TEST_REPORT"; rm -f "$LUALOCK_TEST_REPORT"' EXIT

export LUALOCK_TEST_BACKEND LUALOCK_TEST_IMAGE LUALOCK_TEST_REPORT LUALOCK_TEST_REQUIRE=1 CGO_ENABLED=1
# One package at a time: the fault run takes every core, and would starve the leases of other tests.
each_module go test -race -count=1 -p 1 -parallel 8 -timeout 8m "$@" ./...
