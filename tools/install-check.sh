#!/usr/bin/env bash
# Installs the library, lualockgoredis and the command as a stranger would, from a git
# URL and from an archive, and the Python, Node and Java clients from their packages.
# It takes a lock with each on a real server.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

module=github.com/lualock/lualock
version=v0.0.1

need_go
need git git
need redis-cli redis-tools
# These also install the languages themselves.
tools/python.sh install
tools/node.sh install
tools/java.sh install

# A socket's path must be short, which rules out macOS's TMPDIR.
work=$(mktemp -d /tmp/lualock-install.XXXXXX)
server=
clean_up() {
	if [ -n "$server" ] && kill "$server" 2>/dev/null; then wait "$server" || true; fi
	rm -rf "$work"
}
trap clean_up EXIT

ask() { redis-cli -s "$work/redis.sock" "$@"; }

start_server() {
	# Debian's redis-tools has the server under another name.
	ln -s "$(command -v redis-server || command -v redis-check-rdb)" "$work/redis-server"
	# Spring Boot has no property for a socket, so the server also gets a free port.
	port=$("${PYTHON:-python3}" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	"$work/redis-server" --bind 127.0.0.1 --port "$port" --unixsocket "$work/redis.sock" --dir "$work" --save '' >"$work/redis.log" &
	server=$!
	local deadline=$((SECONDS + 20))
	until ask ping >/dev/null 2>&1; do
		[ "$SECONDS" -lt "$deadline" ] || die "the server did not start: $(cat "$work/redis.log")"
		sleep 0.1
	done
	export LUALOCK_URL=unix://$work/redis.sock
}

# publish tags the working tree in a repository of its own, uncommitted edits included.
publish() {
	local git=(git --git-dir "$work/origin" --work-tree . -c user.name=check -c user.email=check@example.invalid)
	git init -q --bare "$work/origin"
	"${git[@]}" add -A
	"${git[@]}" update-ref HEAD "$("${git[@]}" commit-tree --no-gpg-sign -m release "$("${git[@]}" write-tree)")"
	"${git[@]}" update-ref "refs/tags/$version" HEAD
	"${git[@]}" update-ref "refs/tags/lualockgoredis/$version" HEAD
}

# become_stranger leaves for an empty directory and an empty module cache. The
# dependencies come from the user's cache, where go.sum has vouched for them.
become_stranger() {
	go mod download
	go -C lualockgoredis mod download
	GOPROXY=file://$(go env GOMODCACHE)/cache/download
	export GOPROXY GOSUMDB=off GOMODCACHE=$work/modules GOBIN=$work/bin GOFLAGS='-modcacherw -trimpath' GOWORK=off
	export GOPRIVATE=$module
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/origin.insteadOf GIT_CONFIG_VALUE_0=https://$module
	mkdir "$work/app"
	cd "$work/app"
}

# takes_lock COMMAND... wants the command to hold "job" while its last arguments run, and only then.
takes_lock() {
	local during
	during=$("$@" redis-cli -s "$work/redis.sock" pttl job)
	[ "$during" -gt 0 ] || die "$1 held no lock: the TTL was $during"
	[ "$(ask exists job)" = 0 ] || die "$1 left its lock behind"
}

check_command() {
	[ "$("$1" --version)" = "lualock version $version" ] || die "$1 is not $version: $("$1" --version)"
	takes_lock "$1" run job --
}

# The next three build from the published tree, so a file that git ignores cannot make them pass.
check_python() (
	say "pip install"
	"${PYTHON:-python3}" -m venv "$work/python"
	cd "$work/python"
	local pip=(bin/python -m pip --quiet --disable-pip-version-check)
	"${pip[@]}" wheel --no-deps "$work/clone/clients/python"
	"${pip[@]}" install lualock-*.whl
	cp "$checkout/tools/testdata/stranger.py" .
	takes_lock bin/python stranger.py threads
	takes_lock bin/python stranger.py asyncio
)

# check_node LIBRARY has a project with only that Redis library, at the version that the tests use.
check_node() (
	say "npm install, with $1"
	mkdir "$work/$1"
	cd "$work/$1"
	local tested
	tested=$(node -p 'require(process.argv[1]).devDependencies[process.argv[2]]' "$checkout/clients/node/package.json" "$1")
	npm install --prefix . --silent --no-audit --no-fund "$1@$tested" "./$(npm pack --silent "$work/clone/clients/node")"
	cp "$checkout/tools/testdata/stranger.mjs" .
	takes_lock node stranger.mjs "$1"
)

# check_java installs into a Maven repository of its own, so the user's gets no lualock jar and can supply none.
check_java() (
	say "mvn install, and a Spring Boot application"
	mkdir -p "$work/maven" ~/.m2/repository/org
	ln -s ~/.m2/repository/org "$work/maven/org" # Maven's plugins and Spring, which need not be fetched twice
	local maven=(mvn --batch-mode --quiet -Dmaven.repo.local="$work/maven")
	"${maven[@]}" --file "$work/clone/clients/java" -Dmaven.test.skip install >&2
	cp -R "$checkout/tools/testdata/stranger-boot" "$work"
	cd "$work/stranger-boot"
	"${maven[@]}" package >&2
	takes_lock java -Dspring.data.redis.url="redis://127.0.0.1:$port" -Dspring.main.banner-mode=off -Dlogging.level.root=off \
		-jar target/stranger-1.jar
)

# With dist's settings throughout, each package is compiled once for a system.
export CGO_ENABLED=0
start_server
publish

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
DIST=$work/dist VERSION=$version tools/dist.sh "$host"
name=lualock_${version}_${host/\//_}
tar -C "$work" -xzf "$work/dist/$name.tar.gz"
cmp LICENSE "$work/$name/LICENSE"
check_command "$work/$name/lualock"

checkout=$PWD
git clone -q "$work/origin" "$work/clone"
check_python
check_node redis
check_node ioredis
check_java
(
	become_stranger
	say "go get"
	cp "$checkout/tools/testdata/stranger.go" main.go
	go mod init example.com/app
	go get "$module@latest"
	go build -o app .
	takes_lock ./app

	say "go get lualockgoredis"
	mkdir "$work/goredis"
	cd "$work/goredis"
	cp "$checkout/tools/testdata/stranger_goredis.go" main.go
	go mod init example.com/goredis
	# As docs/connecting.md has it. The library is named too, since lualockgoredis's go.mod has only a placeholder for its version.
	go get "$module@latest" "$module/lualockgoredis@latest"
	go build -o app .
	takes_lock ./app

	say "go install"
	go install "$module/cmd/lualock@latest"
	check_command "$GOBIN/lualock"
)

for system in linux darwin windows; do
	say "building for $system"
	GOOS=$system go build -trimpath . ./cmd/lualock
done
say "the library, lualockgoredis, the installed command, the archive, the wheel, the npm package and the Spring Boot starter each took a lock"
