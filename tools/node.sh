#!/usr/bin/env bash
# For the Node client: "install" gets what its tests need, and "lint" gets and
# runs its linter and type checker.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

# Only Debian's own Node looks here unaided.
debian_modules=/usr/share/nodejs
export NODE_PATH=${NODE_PATH:+$NODE_PATH:}$debian_modules

# need_module MODULE PACKAGE... installs the packages unless Node finds the
# module. It fails if apt would remove another Node to make room.
need_module() {
	node -e 'require.resolve(process.argv[1])' "$1" 2>/dev/null && return
	say "the Node module $1 is missing: installing ${*:2}"
	apt_get --no-remove install "${@:2}"
}

# need_node_types sets type_root. Debian keeps Node's types in its nodejs
# package, which cannot be installed beside another Node, so that is unpacked.
need_node_types() {
	type_root=$debian_modules/@types
	[ -d "$type_root/node" ] && return
	local cache=$PWD/.cache/node-types version
	type_root=$cache/node_modules/@types
	[ -d "$type_root/node" ] && return

	say "Node's types are missing: unpacking them from Debian's nodejs into $cache"
	apt_get check
	version=$(apt-cache madison nodejs | awk '/dfsg/ && !found++ { print $3 }')
	[ -n "$version" ] || die "apt offers no nodejs from Debian"
	rm -rf "$cache"
	mkdir -p "$cache"
	(
		cd "$cache"
		apt-get -qq download "nodejs=$version" node-undici >&2
		for deb in *.deb; do dpkg -x "$deb" root; done
		mv "root$debian_modules" node_modules
		rm -rf root ./*.deb
	)
}

case ${1:-} in
install)
	need node nodejs
	need npm npm
	need_module redis node-redis
	;;
lint)
	need node nodejs
	need_module typescript node-typescript
	need_module eslint eslint
	# Debian's eslint only recommends these, but cannot report without them.
	for module in chalk js-yaml strip-ansi text-table; do
		need_module "$module" "node-$module"
	done
	need_node_types

	status=0
	say "clients/node: eslint"
	eslint --max-warnings 0 --report-unused-disable-directives clients/node || status=1
	say "clients/node: tsc"
	tsc --project clients/node --typeRoots "$type_root" || status=1
	exit "$status"
	;;
*) die "usage: tools/node.sh install|lint" ;;
esac
