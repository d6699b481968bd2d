# The everyday tests. docs/testing.md describes them.

.PHONY: test check test-runtimes

test: ## install what the tests need, and run them (as root, or the live ones are skipped)
	$(Q)scripts/test.sh $(PYTEST_FLAGS)

check: lint all sanitized unit-tests ## lint and run the unit tests, without root
	$(Q)cd tests && PATH=$$PATH:/usr/sbin $(PYTHON) -B -m pytest --quiet -n 2 -m 'not other_version' \
		unit $(PYTEST_FLAGS)

test-runtimes: ## test the versions of each language runtime that make test leaves out (as root)
	$(Q)OTHER_VERSIONS=1 scripts/test.sh $(PYTEST_FLAGS)

# The same tool for the other architecture's code. It runs here, since nothing in it needs that CPU.
OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)
OTHER_ROWS_SOURCES := tests/tools/derived_rows.c $(filter-out $(ARCH_FILES),$(wildcard user/unwind/*.c)) \
	$(subst %,$(OTHER_ARCH).c,$(ARCH_FILES))
OTHER_ROWS_OBJECTS := $(OTHER_ROWS_SOURCES:%.c=$(BUILD)/tests/other/%.o)

unit-tests: $(if $(SANITIZE),,$(BUILD)/tests/other/derived_rows)

$(BUILD)/tests/other/derived_rows: $(OTHER_ROWS_OBJECTS) $(BUILD)/internal.a $(COMMANDS)/LINK_PROGRAM
	$(call say,LINK)
	$(Q)$(call LINK_PROGRAM,$@,$(OTHER_ROWS_OBJECTS) $(BUILD)/internal.a)

$(OTHER_ROWS_OBJECTS): $(BUILD)/tests/other/%.o: %.c $(COMMANDS)/COMPILE
	$(call say,CC)
	$(Q)$(COMPILE) $(call bpf_arch,$(OTHER_ARCH)) -MD -MP -c -o $@ $<
