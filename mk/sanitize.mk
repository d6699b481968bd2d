# The build with ASan and UBSan, which the tests run beside the ordinary one.

.PHONY: sanitized

# -O2 -g takes three times as long to compile, and a sanitizer's report needs only line numbers.
sanitized: ## build build/sanitize/ with ASan and UBSan, as the tests need it
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize SANITIZE=1 CFLAGS='-O1 -g1' all unit-tests
