.PHONY: test lint

# Each target installs what it lacks on Debian and Ubuntu, and says so.
test:
	@tools/test.sh

lint:
	@tools/lint.sh
