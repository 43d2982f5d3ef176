.PHONY: test lint test-matrix soak

# Each target installs what it lacks on Debian and Ubuntu, and says so.
test:
	@tools/test.sh

lint:
	@tools/lint.sh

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
