# Installing. docs/install.md lists what goes where.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
MANDIR = $(DATADIR)/man
DOCDIR = $(DATADIR)/doc/stacktap
BASHCOMPDIR = $(DATADIR)/bash-completion/completions
ZSHCOMPDIR = $(DATADIR)/zsh/site-functions
UNITDIR = $(PREFIX)/lib/systemd/system
SYSCONFDIR = $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX))/etc

# The manual pages and the completion are made from this command's --help.
RUN_STACKTAP = $(BUILD)/stacktap
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# Some shells pass PREFIX=~/local to make without expanding the ~.
expand_home = $(if $(filter ~/%,$(firstword $1)),$(subst ~/,$(HOME)/,$1),$1)
settings = $(foreach name,$1,$(name)='$(call expand_home,$($(name)))')
staged = '$(call expand_home,$(DESTDIR)$1)'
installer = $(call settings,VERSION BUILD DESTDIR BINDIR MANDIR DOCDIR BASHCOMPDIR ZSHCOMPDIR UNITDIR \
	SYSCONFDIR RUN_STACKTAP SOURCE_DATE_EPOCH) scripts/package/install.sh

define install_library
	install -D -m 644 -t $(call staged,$(INCLUDEDIR)) user/client/stacktap.h
	install -D -m 644 -t $(call staged,$(LIBDIR)) $(BUILD)/$(SONAME) $(BUILD)/libstacktap.a
	ln -sf $(SONAME) $(call staged,$(LIBDIR))/libstacktap.so
	install -d $(call staged,$(LIBDIR))/pkgconfig
	$(call describe_library,$(call expand_home,$(LIBDIR)),$(call expand_home,$(INCLUDEDIR))) \
		> $(call staged,$(LIBDIR))/pkgconfig/stacktap.pc
	chmod 644 $(call staged,$(LIBDIR))/pkgconfig/stacktap.pc
endef

.PHONY: install install-library uninstall

install: all ## install everything under PREFIX (/usr/local), within DESTDIR
	$(Q)$(installer) install
	$(Q)$(install_library)
	$(Q)install -D -m 644 -t $(call staged,$(LIBDIR))/stacktap $(BUILD)/$(PRELOAD)

install-library: $(LIBRARY) ## install libstacktap alone
	$(install_library)

uninstall: ## remove what install put there, except a config file that was edited
	$(Q)$(installer) uninstall
	$(Q)rm -f $(call staged,$(INCLUDEDIR))/stacktap.h $(foreach file,$(SONAME) libstacktap.so \
		libstacktap.a pkgconfig/stacktap.pc stacktap/$(PRELOAD),$(call staged,$(LIBDIR))/$(file))
	$(Q)rmdir $(call staged,$(LIBDIR))/stacktap 2>/dev/null || true
