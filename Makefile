.PHONY: test test-go test-python test-node test-mixed lint bench generate test-matrix soak

# Tests that run side by side starve each other's leases, and the targets share their tools.
.NOTPARALLEL:

# Each target installs what it lacks on Debian and Ubuntu, and says so.
test: test-go test-python test-node test-mixed

# test-go needs no other language. test-mixed has Go, Python and Node share locks.
test-go test-python test-node test-mixed:
	@tools/test.sh $(@:test-%=%)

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
