#!/bin/sh
# Runs a PostgreSQL server until standard input ends, and then removes it with
# its files. The kernel closes that pipe even if the tests panic or are killed,
# when none of their own clean-up would run.
#
# $1 is the directory of PostgreSQL's programs. Once the server is ready, the
# script prints the directory of its socket.
set -eu
bin=$1

# The tests may be gone when this script prints. That must not end it early.
trap '' HUP INT TERM PIPE

# A socket's path must be short, and TMPDIR may be closed to this user.
dir=$(mktemp -d /tmp/lualock-postgres.XXXXXX)
clean_up() {
	status=$?
	if [ -e "$dir/data/postmaster.pid" ]; then
		"$bin/pg_ctl" stop --silent --pgdata "$dir/data" --mode immediate || status=1
	fi
	rm -rf "$dir"
	exit "$status"
}
trap clean_up EXIT

# No password is needed: the server has no TCP port, and mktemp has closed the
# socket's directory to other users.
"$bin/initdb" --pgdata "$dir/data" --username postgres --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
if ! "$bin/pg_ctl" start --silent --wait --pgdata "$dir/data" --log "$dir/log" \
	--options "-c listen_addresses='' -c unix_socket_directories=$dir -c fsync=off"; then
	cat "$dir/log" >&2
	exit 1
fi

echo "$dir"
cat >/dev/null
