# `make help` lists the targets. Only `install-library` installs anything, and only `bench` needs root.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PROTOC ?= protoc-c
PYTHON ?= /usr/bin/python3
RUFF ?= $(or $(wildcard build/tools/bin/ruff),ruff)
NODE_TOOLS ?= build/node/node_modules

# The target's architecture, so that CC=aarch64-linux-gnu-gcc is all that a cross build needs.
ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86_64)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wvla $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
ALL_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DSTACKTAP_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(WARNINGS) -Wmissing-prototypes $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
TLS_DIALECT = $(shell $(CC) -mtls-dialect=gnu2 -E -xc /dev/null >/dev/null 2>&1 && echo -mtls-dialect=gnu2)
LDLIBS := -lbpf -ldw -lelf -lz -llzma -lprotobuf-c -liberty -ljansson -lpcre2-8 -lncursesw -lm

# asm/types.h is the same on both architectures, so the build machine's serves.
BPF_FLAGS := -target bpf -mcpu=v3 -ffreestanding -std=gnu11 -O2 -g -I. $(WARNINGS) \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
bpf_arch = -D__TARGET_ARCH_$(subst x86_64,x86,$1)

CLIENT_SOURCES := $(wildcard user/client/*.c)
CLIENT_OBJECTS := $(CLIENT_SOURCES:%.c=$(BUILD)/%.o)
SONAME := libstacktap.so.1
LIBRARY := $(addprefix $(BUILD)/,libstacktap.so libstacktap.a stacktap.pc)

ARCH_FILES := user/unwind/arch_% user/trace/arch_%
SOURCES := $(filter-out $(ARCH_FILES) $(CLIENT_SOURCES), \
	$(wildcard base/*.c symbolize/*.c user/*/*.c user/*/*/*.c)) $(subst %,$(ARCH).c,$(ARCH_FILES))
PROTOS := $(patsubst %.proto,$(BUILD)/gen/%.pb-c,$(wildcard user/*/*.proto user/*/*/*.proto))
MAIN := $(BUILD)/user/cmd/main.o
OBJECTS := $(filter-out $(MAIN),$(SOURCES:%.c=$(BUILD)/%.o)) $(PROTOS:=.o)
GENERATED := $(BUILD)/gen/sampler.skel.h $(BUILD)/gen/trace.skel.h $(PROTOS:=.h) $(BUILD)/gen/page.inc
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

ifeq ($(V),1)
say = @mkdir -p $(@D)
else
Q := @
say = @mkdir -p $(@D) && printf '  %-6s %s\n' $1 $@
endif

.PHONY: all library install-library unit-tests bench format lint lint-page clean help
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/stacktap library ## build build/stacktap and libstacktap (the default)

library: $(LIBRARY) ## build libstacktap alone, which needs only a C compiler

install-library: $(LIBRARY) ## install it under PREFIX (/usr/local), within DESTDIR
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include user/client/stacktap.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(BUILD)/$(SONAME) $(BUILD)/libstacktap.a
	ln -sf $(SONAME) $(DESTDIR)$(PREFIX)/lib/libstacktap.so
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	$(call describe_library,$(PREFIX)/lib,$(PREFIX)/include) > $(DESTDIR)$(PREFIX)/lib/pkgconfig/stacktap.pc

unit-tests: $(UNIT_TESTS) $(TEST_TOOLS) ## build the unit tests; scripts/test.sh runs all tests

bench: $(BUILD)/stacktap library $(TEST_TOOLS) $(BUILD)/tests/bench/minimal.bpf.o ## measure cost, beside peers (as root, after install-deps.sh bench)
	$(PYTHON) -B tests/bench/cost.py $<
	$(PYTHON) -B tests/bench/cost.py $< 60 3 names full
	$(PYTHON) -B tests/bench/sample.py $<
	$(PYTHON) -B tests/bench/agent.py
	$(PYTHON) -B tests/bench/slowdown.py $<
	$(PYTHON) -B tests/bench/scale.py $<
	$(PYTHON) -B tests/bench/waits.py $<
	$(PYTHON) -B tests/bench/symbols.py $(BUILD)/tests/tools/symbolize
	$(PYTHON) -B tests/bench/report.py $<
	$(PYTHON) -B tests/bench/flame.py $<
	$(PYTHON) -B tests/bench/client.py $<
	$(PYTHON) -B tests/bench/trace.py $<

$(BUILD)/stacktap: $(MAIN) $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/internal.a: $(OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# It stays loaded after dlclose(), since threads still point at what it published.
$(BUILD)/$(SONAME): $(CLIENT_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete,-z,now -o $@ $^

$(BUILD)/libstacktap.so: $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

$(BUILD)/libstacktap.a: $(CLIENT_OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

describe_library = sed 's|@LIBDIR@|$1|; s|@INCLUDEDIR@|$2|; s|@VERSION@|$(VERSION)|' user/client/stacktap.pc.in

$(BUILD)/stacktap.pc: user/client/stacktap.pc.in Makefile
	$(call say,GEN)
	$(Q)$(call describe_library,$(abspath $(BUILD)),$(abspath user/client)) > $@

# Without sanitizers, which would bring in more than libc. TLS descriptors are arm64's default.
# Before glibc 2.40, resolving one could overwrite vector registers. An inlined copy would be a
# string instruction, which is slow for a few bytes.
$(CLIENT_OBJECTS): $(BUILD)/%.o: %.c Makefile
	$(call say,CC)
	$(Q)$(CC) $(filter-out $(SANITIZERS),$(ALL_CFLAGS)) -fPIC -fvisibility=hidden $(TLS_DIALECT) \
		-mgeneral-regs-only -fno-builtin-memcpy -MD -MP -c -o $@ $<

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	$(call say,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(PROTOS:=.o): %.o: %.h
	$(call say,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -c -o $@ $(<:.h=.c)

$(BUILD)/gen/%.pb-c.h: %.proto
	$(call say,PROTO)
	$(Q)$(PROTOC) --c_out=$(BUILD)/gen $<

$(BUILD)/gen/page.inc: scripts/build-page.sh $(wildcard user/view/page/*)
	$(call say,PAGE)
	$(Q)$< > $@

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/%.bpf.o: %.bpf.c Makefile
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) $(call bpf_arch,$(ARCH)) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf > $@

C_FILES := $(shell find base bpf vmlinux symbolize user tests -name '*.[ch]' -o -name '*.cc')
NATIVE_FILES := $(SOURCES) $(CLIENT_SOURCES) $(filter-out %.bpf.c,$(wildcard tests/*/*.c))
SCRIPTS := $(wildcard scripts/*.sh scripts/*/*.sh) .ci/run
PRETTIER := $(NODE_TOOLS)/.bin/prettier --log-level warn --print-width 100
PAGE_FILES := $(wildcard user/view/page/*.js user/view/page/*.css) scripts/eslint.config.cjs

compile_commands.json: Makefile $(NATIVE_FILES) | $(GENERATED) ## for editors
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

lint-page:
	$(Q)$(PRETTIER) --check $(PAGE_FILES)
	NODE_PATH=$(NODE_TOOLS) $(NODE_TOOLS)/.bin/eslint -c scripts/eslint.config.cjs user/view/page
	$(NODE_TOOLS)/.bin/tsc --project user/view/page

tidy/%.cc:
	$(Q)scripts/tidy.sh $*.cc -- -std=c++17 $(WARNINGS)

tidy/tests/workloads/spinner.c: ALL_CFLAGS += $(subst -I,-isystem ,$(shell pkg-config --cflags python3))

tidy/%: | $(GENERATED)
	$(Q)scripts/tidy.sh $* -- $(ALL_CFLAGS)

# Both architectures are checked on either.
tidy-arch/%:
	$(Q)scripts/tidy.sh bpf/sampler.bpf.c -- $(BPF_FLAGS) $(call bpf_arch,$*)
	$(Q)scripts/tidy.sh bpf/trace.bpf.c tests/bench/minimal.bpf.c -- $(BPF_FLAGS) $(call bpf_arch,$*)
	$(Q)scripts/tidy.sh user/trace/arch_$*.c -- $(ALL_CFLAGS)
	$(Q)scripts/tidy.sh user/unwind/arch_$*.c -- $(ALL_CFLAGS) $(call bpf_arch,$*)

clean: ## remove all that was built
	rm -rf $(BUILD) compile_commands.json

help: ## show this
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' Makefile | expand -t 24
	@printf '\nV=1 shows commands, WERROR=1 makes warnings errors, SANITIZE=1 adds ASan and UBSan,\n'
	@printf 'BUILD=DIR builds elsewhere.\n'

-include $(shell find $(BUILD)/base $(BUILD)/bpf $(BUILD)/symbolize $(BUILD)/user $(BUILD)/tests \
	-name '*.d' 2>/dev/null)
