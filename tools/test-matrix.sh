#!/usr/bin/env bash
# Runs the one-server tests in Docker on each server version that the docs name.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

several_servers='Topolog|Sentinel|Cluster|MinReplicas|Quorum'

need_go
status=0
for server in "bullseye redis-server" "bookworm redis-server" "trixie redis-server" "trixie valkey-server"; do
	# shellcheck disable=SC2086 # a suite and a package
	image=$(tools/debian-image.sh $server)
	LUALOCK_TEST_IMAGE=$image LUALOCK_TEST_BACKEND=docker LUALOCK_TEST_REQUIRE=1 \
		go test -count=1 -p 1 -parallel 8 -skip "$several_servers" . ./scripts ./cmd/... ./internal/cli/keyspace || status=1
done
exit "$status"
