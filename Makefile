# Builds stacktap and its library. The other jobs are in mk/, and `make help` lists them all.

VERSION := 0.1.0
BUILD ?= build

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PROTOC ?= protoc-c
PYTHON ?= /usr/bin/python3

# The target's architecture, so that CC=aarch64-linux-gnu-gcc is all that a cross build needs.
TRIPLET := $(shell $(CC) -dumpmachine)
ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86_64)
MACHINE := $(shell uname -m)

# A cross build looks where Debian puts the libraries of another architecture.
CROSS_PKG_CONFIG := env PKG_CONFIG_LIBDIR=/usr/lib/$(TRIPLET)/pkgconfig:/usr/share/pkgconfig pkg-config
PKG_CONFIG ?= $(if $(filter $(MACHINE)%,$(TRIPLET)),pkg-config,$(CROSS_PKG_CONFIG))

# Errors are hidden here, because `make library` and `make help` need none of these packages.
# libiberty, Zydis and libm have no pkg-config file.
pkg_config = $(shell $(PKG_CONFIG) $1 2>/dev/null)
LINKED_PACKAGES := libbpf libdw libelf zlib liblzma libprotobuf-c jansson libpcre2-8 ncursesw libseccomp
HEADER_PACKAGES := libxxhash libcurl libdebuginfod libmicrohttpd
PACKAGE_LIBS := $(call pkg_config,--libs $(LINKED_PACKAGES))
PACKAGE_INCLUDES := $(call pkg_config,--cflags-only-I $(LINKED_PACKAGES)) \
	$(foreach package,$(HEADER_PACKAGES),$(call pkg_config,--cflags-only-I $(package)))
OTHER_LIBS := -liberty -lm
LIBS := $(PACKAGE_LIBS) $(OTHER_LIBS) $(LDLIBS)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Werror=format-security $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
ALL_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DSTACKTAP_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(WARNINGS) -Wmissing-prototypes $(SANITIZERS) $(CPPFLAGS) $(PACKAGE_INCLUDES) $(CFLAGS)
# _FORTIFY_SOURCE works only with optimisation, and the sanitizers cannot see fortified calls.
# A level that the user has set is left alone.
FORTIFY := $(if $(SANITIZE)$(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),, \
	$(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING := $(FORTIFY) -fPIE -fstack-protector-strong -fstack-clash-protection \
	$(if $(filter arm64,$(ARCH)),-mbranch-protection=standard,-fcf-protection)
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack
TLS_DIALECT = $(shell $(CC) -mtls-dialect=gnu2 -E -xc /dev/null >/dev/null 2>&1 && echo -mtls-dialect=gnu2)

# asm/types.h is the same on both architectures, so a cross build uses the build machine's.
BPF_FLAGS := -target bpf -mcpu=v3 -ffreestanding -std=gnu11 -O2 -g -I. $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(call pkg_config,--cflags-only-I libbpf)) \
	-idirafter /usr/include/$(MACHINE)-linux-gnu
bpf_arch = -D__TARGET_ARCH_$(subst x86_64,x86,$1)

COMPILE = $(CC) $(HARDENING) $(ALL_CFLAGS)
COMPILE_BPF = $(CLANG) $(BPF_FLAGS) $(call bpf_arch,$(ARCH))
LINK = $(CC) $(LINK_HARDENING) $(LDFLAGS)
LINK_PROGRAM = $(LINK) -pie $(SANITIZERS) -o $1 $2 $(LIBS)

# libstacktap depends on libc alone, so it is never sanitized. It uses TLS descriptors, which are
# the default on arm64. Before glibc 2.40, resolving a descriptor could overwrite vector registers,
# so the library uses none. GCC would inline memcpy() as a string instruction, which is slow for
# a few bytes.
COMPILE_CLIENT = $(CC) $(HARDENING) $(filter-out $(SANITIZERS) $(PACKAGE_INCLUDES),$(ALL_CFLAGS)) \
	-fPIC -fvisibility=hidden $(TLS_DIALECT) -mgeneral-regs-only -fno-builtin-memcpy

# libstacktap-heap.so is loaded into programs on any C library, musl too, so it uses no checked
# functions. The compiler must not assume what the allocation functions do.
COMPILE_PRELOAD = $(CC) $(filter-out $(FORTIFY) -fstack-protector%,$(HARDENING)) \
	$(filter-out $(SANITIZERS) $(PACKAGE_INCLUDES),$(ALL_CFLAGS)) \
	-fPIC -fvisibility=hidden -fno-stack-protector -fno-builtin -fno-plt

# $(COMMANDS)/NAME holds the value of the variable NAME, and is rewritten when that value changes.
# Whatever a command builds depends on that file, so new flags rebuild exactly what they affect.
COMMANDS := $(BUILD)/commands
RECORDED := COMPILE COMPILE_BPF COMPILE_CLIENT COMPILE_PRELOAD LINK LINK_PROGRAM OBJECTS

CLIENT_SOURCES := $(wildcard user/client/*.c)
CLIENT_OBJECTS := $(CLIENT_SOURCES:%.c=$(BUILD)/%.o)
SONAME := libstacktap.so.1
LIBRARY := $(addprefix $(BUILD)/,libstacktap.so libstacktap.a stacktap.pc)

PRELOAD_SOURCES := $(wildcard user/preload/*.c)
PRELOAD_OBJECTS := $(PRELOAD_SOURCES:%.c=$(BUILD)/%.o)
PRELOAD := libstacktap-heap.so

ARCH_FILES := user/unwind/arch_% user/decode/arch_% user/decode/effect_%
find = $(sort $(shell find $1 -name '$2'))
SOURCES := $(filter-out $(ARCH_FILES) $(CLIENT_SOURCES) $(PRELOAD_SOURCES), \
	$(call find,base symbolize user,*.c)) $(subst %,$(ARCH).c,$(ARCH_FILES))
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

.PHONY: all library unit-tests clean help FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/stacktap library $(BUILD)/$(PRELOAD) ## build build/stacktap and its libraries (the default)

library: $(LIBRARY) ## build libstacktap alone, which needs only a C compiler

unit-tests: $(UNIT_TESTS) $(TEST_TOOLS) ## build the unit tests, without running them

ifeq ($(PACKAGE_LIBS),)
.PHONY: missing-packages
$(GENERATED) $(COMMANDS)/COMPILE_BPF: | missing-packages
missing-packages:
	@$(PKG_CONFIG) --print-errors --exists $(LINKED_PACKAGES) || \
		{ echo 'On Debian, sudo scripts/install-deps.sh installs what the build needs.' >&2; false; }
endif

$(BUILD)/stacktap: $(MAIN) $(BUILD)/internal.a $(COMMANDS)/LINK_PROGRAM
	$(call say,LINK)
	$(Q)$(call LINK_PROGRAM,$@,$< $(BUILD)/internal.a)

$(UNIT_TESTS): TEST_LIBS = $(shell $(PKG_CONFIG) --libs cmocka)
$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(BUILD)/internal.a $(COMMANDS)/LINK_PROGRAM
	$(call say,LINK)
	$(Q)$(call LINK_PROGRAM,$@,$< $(BUILD)/internal.a) $(TEST_LIBS)

# The list of objects is recorded too, so that a deleted source file leaves the archive.
$(BUILD)/internal.a: $(OBJECTS) $(COMMANDS)/OBJECTS
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $(OBJECTS)

# -z nodelete keeps the library loaded after dlclose(), since threads still point into its memory.
$(BUILD)/$(SONAME): $(CLIENT_OBJECTS) $(COMMANDS)/LINK
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete -o $@ $(CLIENT_OBJECTS)

$(BUILD)/$(PRELOAD): $(PRELOAD_OBJECTS) $(COMMANDS)/LINK
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-z,defs -o $@ $(PRELOAD_OBJECTS) -lm

$(BUILD)/libstacktap.so: $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

$(BUILD)/libstacktap.a: $(CLIENT_OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

describe_library = sed 's|@LIBDIR@|$1|; s|@INCLUDEDIR@|$2|; s|@VERSION@|$(VERSION)|' user/client/stacktap.pc.in

$(BUILD)/stacktap.pc: user/client/stacktap.pc.in Makefile
	$(call say,GEN)
	$(Q)$(call describe_library,$(abspath $(BUILD)),$(abspath user/client)) > $@

$(CLIENT_OBJECTS): $(BUILD)/%.o: %.c $(COMMANDS)/COMPILE_CLIENT
	$(call say,CC)
	$(Q)$(COMPILE_CLIENT) -MD -MP -c -o $@ $<

$(PRELOAD_OBJECTS): $(BUILD)/%.o: %.c $(COMMANDS)/COMPILE_PRELOAD
	$(call say,CC)
	$(Q)$(COMPILE_PRELOAD) -MD -MP -c -o $@ $<

$(BUILD)/%.o: %.c $(COMMANDS)/COMPILE | $(GENERATED)
	$(call say,CC)
	$(Q)$(COMPILE) -MD -MP -c -o $@ $<

$(PROTOS:=.o): %.o: %.h $(COMMANDS)/COMPILE
	$(call say,CC)
	$(Q)$(COMPILE) -c -o $@ $(<:.h=.c)

$(BUILD)/gen/%.pb-c.h: %.proto
	$(call say,PROTO)
	$(Q)$(PROTOC) --c_out=$(BUILD)/gen $<

$(BUILD)/gen/page.inc: scripts/build-page.sh $(wildcard user/view/page/*)
	$(call say,PAGE)
	$(Q)$< > $@

# `bpftool gen object` drops the DWARF and keeps the BTF, which makes the embedded object smaller.
$(BUILD)/%.bpf.o: %.bpf.c $(COMMANDS)/COMPILE_BPF
	$(call say,BPF)
	$(Q)$(COMPILE_BPF) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/%.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $(*F)_bpf > $@

clean: ## remove all that was built
	rm -rf $(BUILD) compile_commands.json

help: ## show this
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 24
	@printf '\nV=1 shows commands, WERROR=1 makes warnings errors, SANITIZE=1 adds ASan and UBSan,\n'
	@printf 'BUILD=DIR builds elsewhere, and PYTEST_FLAGS="-k NAME" chooses tests.\n'

include $(sort $(wildcard mk/*.mk))

$(addprefix $(COMMANDS)/,$(RECORDED)): $(COMMANDS)/%:
	@mkdir -p $(@D) && printf '%s\n' '$(subst ','\'',$($*))' > $@

# `sudo make install` ignores new flags: sudo drops the user's CFLAGS, and root should not rebuild.
differ = $(subst $(strip $1),,$(strip $2))$(subst $(strip $2),,$(strip $1))
CHANGED := $(foreach name,$(RECORDED),$(if $(call differ,$(file <$(COMMANDS)/$(name)),$($(name))),$(name)))
ifeq ($(and $(SUDO_UID),$(filter install install-library,$(MAKECMDGOALS))),)
$(addprefix $(COMMANDS)/,$(CHANGED)): FORCE
endif

-include $(shell find $(BUILD)/base $(BUILD)/bpf $(BUILD)/symbolize $(BUILD)/user $(BUILD)/tests \
	-name '*.d' 2>/dev/null)
