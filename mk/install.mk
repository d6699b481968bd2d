# Installing.

PREFIX ?= /usr/local

.PHONY: install-library

install-library: $(LIBRARY) ## install it under PREFIX (/usr/local), within DESTDIR
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include user/client/stacktap.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(BUILD)/$(SONAME) $(BUILD)/libstacktap.a
	ln -sf $(SONAME) $(DESTDIR)$(PREFIX)/lib/libstacktap.so
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	$(call describe_library,$(PREFIX)/lib,$(PREFIX)/include) > $(DESTDIR)$(PREFIX)/lib/pkgconfig/stacktap.pc
