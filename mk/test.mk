# The everyday tests. docs/testing.md describes them.

.PHONY: test check test-runtimes

test: ## install what the tests need, and run them (as root, or the live ones are skipped)
	$(Q)scripts/test.sh $(PYTEST_FLAGS)

check: lint all sanitized unit-tests ## lint and run the unit tests, without root
	$(Q)cd tests && PATH=$$PATH:/usr/sbin $(PYTHON) -B -m pytest --quiet -n 2 -m 'not other_version' \
		unit $(PYTEST_FLAGS)

test-runtimes: ## test the versions of each language runtime that make test leaves out (as root)
	$(Q)OTHER_VERSIONS=1 scripts/test.sh $(PYTEST_FLAGS)
