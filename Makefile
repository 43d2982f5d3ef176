.PHONY: test lint bench generate test-matrix soak

# Each target installs what it lacks on Debian and Ubuntu, and says so.
test:
	@tools/test.sh

lint:
	@tools/lint.sh

bench:
	@tools/bench.sh

# Copies scripts/parts into the scripts, and the scripts into the other languages' packages.
generate:
	go generate .
	for copy in clients/node/scripts/*.lua clients/python/src/lualock/scripts/*.lua; do cp "scripts/$${copy##*/}" "$$copy"; done

test-matrix:
	@tools/test-matrix.sh

# make soak SEED=7 DURATION=2m
soak:
	@tools/soak.sh

.PHONY: dist install-check

# make dist VERSION=v1.2.3
dist:
	@tools/dist.sh

install-check:
	@tools/install-check.sh
