# The Debian package, the OCI image and the static binary. All use the objects of the ordinary build.

DEB_ARCH := $(subst x86_64,amd64,$(ARCH))
DEB = $(BUILD)/stacktap_$(VERSION)_$(DEB_ARCH).deb
IMAGE = $(BUILD)/stacktap-image.tar
STATIC = $(BUILD)/stacktap-static
STRIP ?= $(shell $(CC) -print-prog-name=strip)
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

STATIC_LIBS = $(call pkg_config,--static --libs $(LINKED_PACKAGES)) $(OTHER_LIBS) $(LDLIBS)
STATIC_WRAPS = $(shell sed -n 's/^REPLACE[^,]*, \([a-z_]*\),.*/-Wl,--wrap=\1/p' base/os/static_libc.c)

.PHONY: deb image static

deb: all ## build a Debian package, in build/
	@printf '  %-6s %s\n' DEB $(DEB)
	$(Q)$(call settings,VERSION DEB_ARCH SONAME STRIP SOURCE_DATE_EPOCH) MAKE='$(MAKE)' \
		scripts/package/deb.sh $(DEB)

image: all ## build an OCI image, build/stacktap-image.tar
	@printf '  %-6s %s\n' IMAGE $(IMAGE)
	$(Q)$(call settings,VERSION CC STRIP SOURCE_DATE_EPOCH) \
		scripts/package/image.sh $(BUILD)/stacktap $(IMAGE)

static: $(STATIC) ## build build/stacktap-static, one file that needs no library

# Our symbols are made local first. A static library exposes its internal symbols, and some of them
# clash with ours, such as libbpf's hashmap_find().
$(STATIC): $(MAIN) $(BUILD)/internal.a $(COMMANDS)/LINK mk/package.mk
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib -o $@.o $(MAIN) -Wl,--whole-archive $(BUILD)/internal.a
	$(Q)$(OBJCOPY) --strip-debug --wildcard -G main -G '__wrap_*' -G 'eu_*' $@.o
	$(Q)$(LINK) -static-pie $(STATIC_WRAPS) -o $@ $@.o -Wl,--start-group $(STATIC_LIBS) -Wl,--end-group
	$(Q)rm $@.o
