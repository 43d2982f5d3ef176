#!/usr/bin/env bash
# Installs lualock as a stranger would, in three ways: with the README's commands as they are printed,
# from the files of make dist, and from tags in git. It takes a lock with each on a real server.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh

module=github.com/lualock/lualock
version=v$(cat VERSION)
checkout=$PWD

need_go
need git git
need shasum perl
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
	for tag in {,lualockotel/,lualockgoredis/}"$version"; do "${git[@]}" update-ref "refs/tags/$tag" HEAD; done
	# The README installs from this clone, so a file that git ignores cannot make a check pass.
	git clone -q "$work/origin" "$work/lualock"
}

# enter NAME makes the directory of a stranger's project, beside the clone.
enter() {
	say "$1"
	mkdir "$work/$1"
	cd "$work/$1"
}

# printed HEADING LANGUAGE prints the first code block in that language after a heading of the README.
printed() {
	awk -v heading="$1" -v fence="\`\`\`$2" '
		inside && /^```/ { exit }
		inside { print }
		$0 == heading { found = 1 }
		found && $0 == fence { inside = 1 }
		END { exit !inside }' "$checkout/README.md" || die "the README has no $2 block after $1"
}

install_as_printed() { printed "### $1" sh | bash -e >&2; }

# runs_as_printed LANGUAGE FILE INTERPRETER runs the README's program, on our server's port.
runs_as_printed() {
	printed '## The same lock in other languages' "$1" | sed "s/localhost:6379/127.0.0.1:$port/" >"$2"
	[ "$("$3" "$2")" = "sending invoice 42" ] || die "the README's $1 program did not send its invoice"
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

check_dist() (
	local host name
	host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
	DIST=$work/dist tools/dist.sh "$host"
	cd "$work/dist"
	shasum -a 256 --check --quiet SHA256SUMS
	for name in lualock{,-spring-boot-starter}-"${version#v}".{jar,pom}; do grep -q " $name\$" SHA256SUMS || die "dist lacks $name"; done
	name=lualock_${version}_${host/\//_}
	tar -xzf "$name.tar.gz"
	cmp "$checkout/LICENSE" "$name/LICENSE"
	check_command "$name/lualock"
)

check_go() (
	enter go
	cp "$checkout/tools/testdata/stranger_nested.go" main.go
	go mod init example.com/app
	install_as_printed Go
	go build -o app .
	takes_lock ./app
	GOBIN=$PWD install_as_printed 'The command'
	check_command ./lualock
)

check_python() (
	enter python
	"${PYTHON:-python3}" -m venv venv
	export PATH=$PWD/venv/bin:$PATH PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
	install_as_printed Python
	runs_as_printed python readme.py python
	pip install --force-reinstall --no-deps "$work/dist/lualock-${version#v}-py3-none-any.whl"
	cp "$checkout/tools/testdata/stranger.py" .
	takes_lock python stranger.py threads
	takes_lock python stranger.py asyncio
)

# Each project has only one Redis library. An empty package.json keeps npm from looking in the directories above.
check_node() (
	export npm_config_audit=false npm_config_fund=false
	enter node-redis
	echo '{}' >package.json
	install_as_printed Node
	runs_as_printed js readme.mjs node
	cp "$checkout/tools/testdata/stranger.mjs" .
	takes_lock node stranger.mjs redis

	enter ioredis
	echo '{}' >package.json
	local tested
	tested=$(node -p 'require(process.argv[1]).devDependencies.ioredis' "$checkout/clients/node/package.json")
	npm install --silent "ioredis@$tested" "$work/dist/lualock-${version#v}.tgz"
	cp "$checkout/tools/testdata/stranger.mjs" .
	takes_lock node stranger.mjs ioredis
)

# check_java installs into a Maven repository of its own, so the user's gets no lualock jar and can supply none.
check_java() (
	enter spring-boot
	mkdir -p "$work/maven" ~/.m2/repository/org
	ln -s ~/.m2/repository/org "$work/maven/org" # Maven's plugins and Spring, which need not be fetched twice
	export MAVEN_OPTS="-Dmaven.repo.local=$work/maven -Djansi.noreset=true -XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}"
	install_as_printed 'Spring Boot'
	cp -R "$checkout/tools/testdata/stranger-boot/." .
	[[ $(tr -d ' \n' <pom.xml) == *"$(printed '### Spring Boot' xml | tr -d ' \n')"* ]] || die "stranger-boot lacks the README's dependency"
	mvn --batch-mode --quiet package >&2
	takes_lock java -Dspring.data.redis.url="redis://127.0.0.1:$port" -Dspring.main.banner-mode=off -Dlogging.level.root=off \
		-jar target/stranger-1.jar
)

# check_tags has an empty module cache, so that the user's gets no lualock from our repository.
# The dependencies come from the user's cache, where go.sum has vouched for them.
check_tags() (
	for dir in . lualockotel lualockgoredis; do go -C "$dir" mod download; done
	GOPROXY=file://$(go env GOMODCACHE)/cache/download
	export GOPROXY GOSUMDB=off GOMODCACHE=$work/modules GOBIN=$work/bin GOPRIVATE=$module
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/origin.insteadOf GIT_CONFIG_VALUE_0=https://$module
	go_get stranger "$module@latest"
	go_get stranger_nested "$module/lualockotel@latest" "$module/lualockgoredis@latest"
	go install "$module/cmd/lualock@latest"
	check_command "$GOBIN/lualock"
)

# go_get PROGRAM MODULE... builds a program of tools/testdata on those modules.
go_get() {
	enter "$1"
	cp "$checkout/tools/testdata/$1.go" main.go
	go mod init example.com/app
	go get "${@:2}"
	go build -o app .
	takes_lock ./app
}

# With the settings of make dist throughout, each package is compiled once for a system.
# -modcacherw lets clean_up remove check_tags's cache.
export CGO_ENABLED=0 GOFLAGS='-trimpath -modcacherw' GOWORK=off
start_server
publish
check_dist
check_go
check_python
check_node
check_java
check_tags
for system in linux darwin windows; do
	say "building for $system"
	GOOS=$system go build . ./cmd/lualock
done
say "every way to install lualock took a lock"
