.PHONY: test test-go test-python test-node test-java test-mixed test-worker lint bench generate test-matrix test-oldest soak mutate

# Tests that run side by side starve each other's leases, and the targets share their tools.
.NOTPARALLEL:

# Each target installs what it lacks on Debian and Ubuntu, and says so.
test: test-go test-python test-node test-java test-mixed

# test-go needs no other language. test-mixed has Go, Python, Node and Java share locks.
# test-worker runs the scenarios on a client of your own.
test-go test-python test-node test-java test-mixed test-worker:
	@tools/test.sh $(@:test-%=%)

lint:
	@tools/lint.sh

bench:
	@tools/bench.sh

# Writes the published scripts from scripts/src, and their copies in the other languages' packages.
generate:
	go generate ./scripts

test-matrix:
	@tools/test-matrix.sh

# The Python and Node clients on the oldest versions of those languages.
test-oldest:
	@tools/test-matrix.sh clients

# make soak SEED=7 DURATION=2m MIXED=1
soak:
	@tools/soak.sh

# make mutate ONLY=quorum
mutate:
	@tools/mutate.sh

.PHONY: set-version dist install-check

# make set-version TO=1.2.3
set-version:
	@tools/set-version.sh "$(TO)"

dist:
	@tools/dist.sh

install-check:
	@tools/install-check.sh
