# Builds stacktap and its library. The other jobs are in mk/, and `make help` lists them all.

VERSION := 0.1.0
BUILD ?= build

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PROTOC ?= protoc-c
PYTHON ?= /usr/bin/python3

# The target's architecture, so that CC=aarch64-linux-gnu-gcc is all that a cross build needs.
ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86_64)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Werror=format-security $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
ALL_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DSTACKTAP_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(WARNINGS) -Wmissing-prototypes $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
# Fortified calls need an optimiser, and hide from the sanitizers. CFLAGS may choose another level.
FORTIFY := $(if $(SANITIZE)$(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),, \
	$(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING := $(FORTIFY) -fPIE -fstack-protector-strong -fstack-clash-protection \
	$(if $(filter arm64,$(ARCH)),-mbranch-protection=standard,-fcf-protection)
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack
TLS_DIALECT = $(shell $(CC) -mtls-dialect=gnu2 -E -xc /dev/null >/dev/null 2>&1 && echo -mtls-dialect=gnu2)
LDLIBS := -lbpf -ldw -lelf -lz -llzma -lprotobuf-c -liberty -ljansson -lpcre2-8 -lncursesw \
	-lseccomp -lm

# asm/types.h is the same on both architectures, so the build machine's serves.
BPF_FLAGS := -target bpf -mcpu=v3 -ffreestanding -std=gnu11 -O2 -g -I. $(WARNINGS) \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
bpf_arch = -D__TARGET_ARCH_$(subst x86_64,x86,$1)

CLIENT_SOURCES := $(wildcard user/client/*.c)
CLIENT_OBJECTS := $(CLIENT_SOURCES:%.c=$(BUILD)/%.o)
SONAME := libstacktap.so.1
LIBRARY := $(addprefix $(BUILD)/,libstacktap.so libstacktap.a stacktap.pc)

ARCH_FILES := user/unwind/arch_% user/trace/arch_%
find = $(sort $(shell find $1 -name '$2'))
SOURCES := $(filter-out $(ARCH_FILES) $(CLIENT_SOURCES),$(call find,base symbolize user,*.c)) \
	$(subst %,$(ARCH).c,$(ARCH_FILES))
BPF_SOURCES := $(call find,bpf,*.bpf.c)
PROTOS := $(patsubst %.proto,$(BUILD)/gen/%.pb-c,$(call find,user,*.proto))
MAIN := $(BUILD)/user/cmd/main.o
OBJECTS := $(filter-out $(MAIN),$(SOURCES:%.c=$(BUILD)/%.o)) $(PROTOS:=.o)
GENERATED := $(BPF_SOURCES:%.bpf.c=$(BUILD)/gen/%.skel.h) $(PROTOS:=.h) $(BUILD)/gen/page.inc
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

ifeq ($(V),1)
say = @mkdir -p $(@D)
else
Q := @
say = @mkdir -p $(@D) && printf '  %-6s %s\n' $1 $@
endif

.PHONY: all library unit-tests clean help
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/stacktap library ## build build/stacktap and libstacktap (the default)

library: $(LIBRARY) ## build libstacktap alone, which needs only a C compiler

unit-tests: $(UNIT_TESTS) $(TEST_TOOLS) ## build the unit tests; scripts/test.sh runs all tests

$(BUILD)/stacktap: $(MAIN) $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) -pie $(LINK_HARDENING) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) -pie $(LINK_HARDENING) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CC) -pie $(LINK_HARDENING) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/internal.a: $(OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# It stays loaded after dlclose(), since threads still point at what it published.
$(BUILD)/$(SONAME): $(CLIENT_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(LINK_HARDENING) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete -o $@ $^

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
	$(Q)$(CC) $(HARDENING) $(filter-out $(SANITIZERS),$(ALL_CFLAGS)) -fPIC -fvisibility=hidden \
		$(TLS_DIALECT) -mgeneral-regs-only -fno-builtin-memcpy -MD -MP -c -o $@ $<

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	$(call say,CC)
	$(Q)$(CC) $(HARDENING) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(PROTOS:=.o): %.o: %.h
	$(call say,CC)
	$(Q)$(CC) $(HARDENING) $(ALL_CFLAGS) -c -o $@ $(<:.h=.c)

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

$(BUILD)/gen/%.skel.h: $(BUILD)/%.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $(*F)_bpf > $@

clean: ## remove all that was built
	rm -rf $(BUILD) compile_commands.json

help: ## show this
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 24
	@printf '\nV=1 shows commands, WERROR=1 makes warnings errors, SANITIZE=1 adds ASan and UBSan,\n'
	@printf 'BUILD=DIR builds elsewhere. New flags rebuild nothing, so give them a BUILD of their own.\n'

include $(sort $(wildcard mk/*.mk))

-include $(shell find $(BUILD)/base $(BUILD)/bpf $(BUILD)/symbolize $(BUILD)/user $(BUILD)/tests \
	-name '*.d' 2>/dev/null)
