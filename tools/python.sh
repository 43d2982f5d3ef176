#!/usr/bin/env bash
# Serves the Python client. "install" gets what its tests need, "bench" gets what
# bench/python needs, and "lint" runs the static checks of both, after getting the
# tools. PYTHON names the interpreter, and OLDEST_PYTHON another one for the oldest
# redis-py.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

python=${PYTHON:-python3}
project=clients/python/pyproject.toml
venvs=$PWD/.cache/python

need_python() {
	[ -n "${PYTHON:-}" ] || need python3 python3
	"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
		die "the newest redis-py and the linters need Python 3.10 or later: name one in PYTHON"
	# Debian's Python cannot make a virtual environment without a further package.
	"$python" -c 'import ensurepip' 2>/dev/null && return
	say "Python's venv module is incomplete: installing python3-venv"
	apt_get install python3-venv
}

# need_venv GROUP [PYTHON] makes a virtual environment with that dependency group of
# pyproject.toml. It makes it again when that file or the interpreter changes.
need_venv() {
	local venv=$venvs/$1 python=${2:-$python} recipe
	recipe=$("$python" -VV && cat "$project")
	[ -x "$venv/bin/python" ] && [ "$(cat "$venv/recipe" 2>/dev/null)" = "$recipe" ] && return
	say "making the virtual environment $venv"
	"$python" -m venv --clear "$venv"
	local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
	# An older pip cannot read dependency groups.
	"${install[@]}" 'pip>=25.1' >&2
	"${install[@]}" --group "$project:$1" >&2
	printf '%s\n' "$recipe" >"$venv/recipe"
}

case ${1:-} in
install)
	need_python
	need_venv oldest "${OLDEST_PYTHON:-}"
	need_venv newest
	;;
bench)
	need_python
	need_venv bench
	;;
lint)
	need_python
	need_venv lint
	cd clients/python
	status=0
	say "clients/python, bench/python: flake8"
	"$venvs/lint/bin/python" -m flake8 . ../../bench/python || status=1
	say "clients/python, bench/python: mypy"
	"$venvs/lint/bin/python" -m mypy src ../../bench/python || status=1
	exit "$status"
	;;
*) die "usage: tools/python.sh install|bench|lint" ;;
esac
