#!/usr/bin/env bash
# Builds the command's archives and their checksums into dist/, or into DIST.
# Arguments such as linux/arm64 choose the systems. VERSION overrides git's name
# for the commit.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}
need_go
if [ -z "${VERSION:-}" ]; then
	VERSION=$(git describe --tags --match 'v[0-9]*' --always --dirty) || die "git cannot name this tree: set VERSION"
fi
[[ $VERSION =~ ^[A-Za-z0-9.+-]+$ ]] || die "VERSION is '$VERSION': want one such as v1.2.3"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/archives"

for target; do
	name=lualock_${VERSION}_${target/\//_}
	say "$name"
	mkdir "$stage/$name"
	cp LICENSE "$stage/$name"
	GOOS=${target%/*} GOARCH=${target#*/} CGO_ENABLED=0 \
		go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$stage/$name/" ./cmd/lualock
	if [ "${target%/*}" = windows ]; then
		need zip zip
		(cd "$stage" && zip -qr "archives/$name.zip" "$name")
	else
		tar -C "$stage" -czf "$stage/archives/$name.tar.gz" "$name"
	fi
done

# macOS has no sha256sum.
if have sha256sum; then sum=(sha256sum); else sum=(shasum -a 256); fi
(cd "$stage/archives" && "${sum[@]}" lualock_* >SHA256SUMS)

# The last release's archives go only now that this one has been built.
dist=${DIST:-dist}
mkdir -p "$dist"
rm -f "$dist"/lualock_*.tar.gz "$dist"/lualock_*.zip
mv "$stage"/archives/* "$dist"
