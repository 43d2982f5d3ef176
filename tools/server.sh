# shellcheck shell=bash
# Chooses the Redis server that the tests run on: Docker where an engine
# answers, and otherwise a local process. Source it after common.sh.

official=redis:7
debian=lualock-test:bookworm-redis

is_local() { docker image inspect "$1" >/dev/null 2>&1; }

pull() {
	say "pulling $1"
	# macOS has no timeout command.
	if have timeout; then timeout 30 docker pull -q "$1"; else docker pull -q "$1"; fi >&2
}

# find_image prints an image's name. One that is here already wins, so that a
# machine with no registry waits for a pull only once.
find_image() {
	if is_local "$official"; then
		echo "$official"
	elif is_local "$debian"; then
		echo "$debian"
	elif pull "$official"; then
		echo "$official"
	else
		say "$official cannot be pulled"
		tools/debian-image.sh
	fi
}

choose_server() {
	if [ -n "${LUALOCK_TEST_IMAGE:-}" ] && [ "${LUALOCK_TEST_BACKEND:-}" != local ]; then
		return
	fi
	case ${LUALOCK_TEST_BACKEND:-} in
	local) need_local_server ;;
	docker) LUALOCK_TEST_IMAGE=$(find_image) ;;
	"")
		if ! docker version >/dev/null 2>&1 || ! LUALOCK_TEST_IMAGE=$(find_image); then
			say "no Docker engine, or no image for it: using a local redis-server"
			LUALOCK_TEST_BACKEND=local
			need_local_server
		fi
		;;
	*) die "LUALOCK_TEST_BACKEND is '$LUALOCK_TEST_BACKEND': want docker or local" ;;
	esac
}

# need_server chooses the server, and tells the tests of the choice.
need_server() {
	local host
	choose_server
	# dockertest does not read the docker command's contexts.
	if [ -z "${DOCKER_HOST:-}" ] && host=$(docker context inspect -f '{{.Endpoints.docker.Host}}' 2>/dev/null); then
		export DOCKER_HOST=$host
	fi
	export LUALOCK_TEST_BACKEND LUALOCK_TEST_IMAGE
}
