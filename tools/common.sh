# shellcheck shell=bash
# Shared by the scripts in this directory. Notes go to standard error, so that
# standard output stays free for a script's result.

say() { printf '%s\n' "==> $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# apt_get runs the machine's apt-get as root, with fresh package lists.
apt_get() {
	have apt-get || die "this machine has no apt-get: install that yourself and run again"
	[ "$(id -u)" = 0 ] || have sudo || die "that takes root or sudo: install it yourself and run again"
	# One broken third-party source fails the update but seldom the install.
	as_root apt-get -qq update >&2 || say "apt-get update failed; trying the lists at hand"
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends "$@" >&2
}

# need COMMAND PACKAGE... installs the packages unless the command is there.
need() {
	have "$1" && return
	say "$1 is missing: installing ${*:2}"
	apt_get install "${@:2}"
}

need_go() {
	have go || PATH=$PATH:/usr/local/go/bin
	have go || die "Go is missing: install Go 1.23 or later and run again"
}

# each_module COMMAND... runs the command in every Go module of the tree, and
# fails at the end if it failed in any.
each_module() {
	local file status=0
	while IFS= read -r -u 3 file; do
		say "${file%/go.mod}: $*"
		(cd "${file%/go.mod}" && "$@") || status=1
	done 3< <(modules)
	return "$status"
}

# modules lists the go.mod files. The Node client's only keeps Go out of node_modules.
modules() { sources go.mod | grep -vxF ./clients/node/go.mod; }

# packages_except NAME... lists this module's packages, less those whose directory has one of the names.
packages_except() {
	local IFS='|'
	go list ./... | grep -vE "/($*)\$"
}

# sources PATTERN lists the project's files of that name.
sources() {
	find . \( -name '.?*' -o -name node_modules -o -name target -o -name testdata \) -prune -o -type f -name "$1" -print | sort
}

# need_local_server takes the server from redis-tools, since the redis-server
# package would also leave a Redis service running on the machine.
need_local_server() {
	have redis-server && return
	need redis-check-rdb redis-tools
	# Debian ships one binary, which acts on the name that it is called by.
	mkdir -p .cache/bin
	ln -sf "$(command -v redis-check-rdb)" .cache/bin/redis-server
	PATH=$PWD/.cache/bin:$PATH
}

# unpack PACKAGE DIRECTORY extracts a Debian package there. Installing it would also set up a service on the machine.
unpack() (
	mkdir -p "$2" && cd "$2" && rm -f ./*.deb && apt-get -qq download "$1" >&2 && dpkg-deb --extract ./*.deb .
)

need_twemproxy() {
	PATH=$PATH:$PWD/.cache/twemproxy/usr/sbin
	if have nutcracker || [ -x /usr/sbin/nutcracker ]; then return; fi
	say "twemproxy is missing: installing libyaml-0-2, and unpacking nutcracker into .cache/twemproxy"
	apt_get install libyaml-0-2
	unpack nutcracker .cache/twemproxy || die "nutcracker could not be unpacked: install twemproxy yourself and run again"
}

need_promtool() {
	PATH=$PATH:$PWD/.cache/promtool/usr/bin
	have promtool && return
	say "promtool is missing: unpacking it into .cache/promtool"
	apt_get check # for its fresh package lists
	# Newer releases of Debian and Ubuntu have moved it to a package of its own.
	unpack promtool .cache/promtool 2>/dev/null || unpack prometheus .cache/promtool || true
	have promtool || die "promtool could not be unpacked: install it yourself and run again"
}

# need_postgres installs PostgreSQL's programs, for a test that starts its own
# server. Debian keeps them off PATH.
need_postgres() {
	if compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || have postgres; then return; fi
	say "PostgreSQL is missing: installing postgresql, without a default cluster"
	# The server's package creates and starts a cluster, unless a setting of
	# postgresql-common forbids it. The setting is removed again, so that it does
	# not change what a later install does.
	local setting=/etc/postgresql-common/createcluster.d/lualock-test.conf
	apt_get install postgresql-common
	(
		trap 'as_root rm -f "$setting"' EXIT
		as_root mkdir -p "${setting%/*}"
		echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
		apt_get install postgresql
	)
}
