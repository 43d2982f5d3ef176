#!/usr/bin/env bash
# Writes a new version number into the file VERSION, and into every file that has to repeat it.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

# Go, Python, npm and Maven each spell a pre-release in their own way, and from version 2 a Go module needs a new path.
[[ ${1:-} =~ ^[01](\.(0|[1-9][0-9]*)){2}$ ]] || die "the version is '${1:-}': want three numbers that start with 0 or 1, such as 1.2.3"
export new=$1

# after PATTERN FILE... replaces each version number that follows the Perl pattern.
after() { before=$1 perl -0pi -e 's/$ENV{before}\K\d+\.\d+\.\d+/$ENV{new}/g' "${@:2}"; }

after '\A' VERSION
after 'const version = "v' cmd/lualock/main.go
after '\nversion = "' clients/python/pyproject.toml
after '"name": "lualock",\s+"version": "' clients/node/package.json clients/node/package-lock.json
after '<artifactId>lualock[\w-]*</artifactId>\s+<version>' {clients,bench}/java/pom.xml clients/java/*/pom.xml \
	tools/testdata/stranger-boot/pom.xml README.md
after '`lualock[\w-]*:' docs/java.md
each_module after 'github.com/lualock/lualock\S* v' go.mod 2>/dev/null
