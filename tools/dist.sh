#!/usr/bin/env bash
# Builds a release into dist/, or into DIST: the command's archives, the wheel, the npm package,
# the jars with their POMs, and a file of checksums. Arguments such as linux/arm64 choose the
# systems for which the command is built.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}
version=$(cat VERSION)
[ "${VERSION:-v$version}" = "v$version" ] || die "this tree is v$version, not $VERSION: change that with make set-version"
need_go
need npm npm
tools/python.sh install
tools/java.sh install

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
out=$stage/out
mkdir "$out"

for target; do
	name=lualock_v${version}_${target/\//_}
	say "$name"
	mkdir "$stage/$name"
	cp LICENSE "$stage/$name"
	GOOS=${target%/*} GOARCH=${target#*/} CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o "$stage/$name/" ./cmd/lualock
	if [ "${target%/*}" = windows ]; then
		need zip zip
		(cd "$stage" && zip -qr "out/$name.zip" "$name")
	else
		tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
	fi
done

say "the wheel, the npm package and the jars"
# The wheel is built in a copy, since setuptools would pack whatever an earlier build left in build/.
mkdir "$stage/python"
cp -R clients/python/{pyproject.toml,README.md,LICENSE,src} "$stage/python"
.cache/python/newest/bin/python -m pip --quiet --disable-pip-version-check wheel --no-deps --no-build-isolation --wheel-dir "$out" "$stage/python"
npm pack --silent --pack-destination "$out" ./clients/node >/dev/null
cp clients/java/pom.xml "$out/lualock-parent-$version.pom"
for module in lualock lualock-spring-boot-starter; do
	cp "clients/java/$module/target/$module-$version.jar" "$out"
	cp "clients/java/$module/pom.xml" "$out/$module-$version.pom"
done

# macOS has no sha256sum.
if have sha256sum; then sum=(sha256sum); else sum=(shasum -a 256); fi
(cd "$out" && "${sum[@]}" lualock* >SHA256SUMS)

# The last release's files go only now that this one has been built.
dist=${DIST:-dist}
mkdir -p "$dist"
rm -f "$dist"/lualock[_-]*.{tar.gz,zip,whl,tgz,jar,pom}
mv "$out"/* "$dist"
