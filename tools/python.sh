#!/usr/bin/env bash
# Serves the Python client. "install" gets what its tests need, and "lint" runs
# its static checks, after getting the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

# Debian's modules are for Debian's interpreter, which need not be first on PATH.
python=/usr/bin/python3

# need_modules MODULE:PACKAGE... installs the packages whose module is missing.
need_modules() {
	local pair missing=()
	local probe='import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'
	for pair; do
		"$python" -c "$probe" "${pair%:*}" 2>/dev/null || missing+=("${pair#*:}")
	done
	[ "${#missing[@]}" = 0 ] && return
	say "Python modules are missing: installing ${missing[*]}"
	apt_get install python3 "${missing[@]}"
}

case ${1:-} in
install)
	need_modules redis:python3-redis pip:python3-pip setuptools:python3-setuptools wheel:python3-wheel
	;;
lint)
	need_modules redis:python3-redis flake8:python3-flake8 mypy:python3-mypy redis-stubs:python3-typeshed
	cd clients/python
	status=0
	say "flake8"
	"$python" -m flake8 || status=1
	say "mypy"
	"$python" -m mypy src || status=1
	exit "$status"
	;;
*) die "usage: tools/python.sh install|lint" ;;
esac
