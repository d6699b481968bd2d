# Formatting and linting.

RUFF ?= $(or $(wildcard build/tools/bin/ruff),ruff)
NODE_TOOLS ?= build/node/node_modules

.PHONY: format lint lint-page

C_FILES := $(shell find base bpf vmlinux symbolize user tests -name '*.[ch]' -o -name '*.cc')
NATIVE_FILES := $(SOURCES) $(CLIENT_SOURCES) $(PRELOAD_SOURCES) $(filter-out %.bpf.c,$(wildcard tests/*/*.c))
SCRIPTS := $(wildcard scripts/*.sh scripts/*/*.sh) .ci/run scripts/manual/completion.bash \
	$(addprefix scripts/package/debian/,postinst prerm)
PRETTIER := $(NODE_TOOLS)/.bin/prettier --log-level warn --print-width 100
PAGE_FILES := $(wildcard user/view/page/*.js user/view/page/*.css) scripts/eslint.config.cjs \
	$(wildcard tests/workloads/node/*js)

compile_commands.json: $(COMMANDS)/COMPILE $(NATIVE_FILES) | $(GENERATED) ## for editors
	$(call say,GEN)
	$(Q)$(PYTHON) -c 'import json, os, sys; cut = sys.argv.index("--"); print(json.dumps([{ \
		"directory": os.getcwd(), "file": f, "arguments": sys.argv[cut + 1:] + ["-c", f]} \
		for f in sys.argv[1:cut]], indent=1))' $(NATIVE_FILES) -- $(CC) $(ALL_CFLAGS) > $@

format: ## format all code
	$(Q)clang-format -i $(C_FILES)
	$(RUFF) format --quiet tests
	$(Q)$(PRETTIER) --write $(PAGE_FILES)

TIDY := $(addprefix tidy/,$(filter-out $(ARCH_FILES),$(NATIVE_FILES)) $(wildcard tests/*/*.cc))
TIDY_ARCH := tidy-arch/x86_64 tidy-arch/arm64

lint: $(TIDY) $(TIDY_ARCH) lint-page ## check formatting and layering, and run the linters
	$(Q)clang-format --dry-run -Werror $(C_FILES)
	shellcheck $(SCRIPTS)
	$(RUFF) check --quiet tests
	$(RUFF) format --quiet --diff tests
	scripts/check-layers.sh

lint-page: ## check only the flame graph's page, and the other JavaScript
	$(Q)$(PRETTIER) --check $(PAGE_FILES)
	NODE_PATH=$(NODE_TOOLS) $(NODE_TOOLS)/.bin/eslint -c scripts/eslint.config.cjs user/view/page \
		tests/workloads/node
	$(NODE_TOOLS)/.bin/tsc --project user/view/page

tidy/%.cc:
	$(Q)scripts/tidy.sh $*.cc -- -std=c++17 $(WARNINGS)

tidy/tests/workloads/spinner.c: ALL_CFLAGS += $(subst -I,-isystem ,$(call pkg_config,--cflags python3))

JNI_HEADERS := $(lastword $(wildcard /usr/lib/jvm/java-*-openjdk-*/include))
tidy/tests/workloads/jni_calls.c: ALL_CFLAGS += -isystem $(JNI_HEADERS) -isystem $(JNI_HEADERS)/linux

tidy/%: | $(GENERATED)
	$(Q)scripts/tidy.sh $* -- $(ALL_CFLAGS)

# The code for both architectures is checked, whichever one this machine has.
tidy-arch/%:
	$(Q)scripts/tidy.sh $(BPF_SOURCES) $(wildcard tests/*/*.bpf.c) -- $(BPF_FLAGS) $(call bpf_arch,$*)
	$(Q)scripts/tidy.sh user/decode/arch_$*.c -- $(ALL_CFLAGS)
	$(Q)scripts/tidy.sh user/unwind/arch_$*.c user/decode/effect_$*.c -- $(ALL_CFLAGS) $(call bpf_arch,$*)
