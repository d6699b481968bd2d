# Two ways to carry stacktap to another machine. Both link the objects of the plain build.

DEB_ARCH := $(subst x86_64,amd64,$(ARCH))
DEB = $(BUILD)/stacktap_$(VERSION)_$(DEB_ARCH).deb
STATIC = $(BUILD)/stacktap-static
STRIP ?= $(shell $(CC) -print-prog-name=strip)
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# What the libraries need in turn differs with their versions.
if_installed = $(shell $(CC) $(LDFLAGS) -r -nostdlib -l:lib$1.a -o /dev/null 2>/dev/null && echo -l$1)
STATIC_LDLIBS = $(LDLIBS) $(foreach name,tinfo zstd bz2,$(call if_installed,$(name)))
STATIC_WRAPS = $(shell sed -n 's/^REPLACE[^,]*, \([a-z_]*\),.*/-Wl,--wrap=\1/p' base/os/static_libc.c)

.PHONY: deb static

deb: all ## build a Debian package, in build/
	@printf '  %-6s %s\n' DEB $(DEB)
	$(Q)$(call settings,VERSION DEB_ARCH SONAME STRIP SOURCE_DATE_EPOCH) MAKE='$(MAKE)' \
		scripts/package/deb.sh $(DEB)

static: $(STATIC) ## build build/stacktap-static, one file that needs no library

# Our names are made local first: an archive's are not hidden, and libbpf has a hashmap_find() too.
$(STATIC): $(MAIN) $(BUILD)/internal.a mk/package.mk
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib -o $@.o $(MAIN) -Wl,--whole-archive $(BUILD)/internal.a
	$(Q)$(OBJCOPY) --strip-debug --wildcard -G main -G '__wrap_*' -G 'eu_*' $@.o
	$(Q)$(CC) -static-pie $(LINK_HARDENING) $(STATIC_WRAPS) $(LDFLAGS) -o $@ $@.o \
		-Wl,--start-group $(STATIC_LDLIBS) -Wl,--end-group
	$(Q)rm $@.o
