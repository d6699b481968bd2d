# The QEMU guests of tests/vm/. Each architecture has a folder, with a root, kernels and a build.

VM := $(BUILD)/vm
HOST_ARCH := $(if $(filter arm64,$(ARCH)),arm64,amd64)
FOREIGN_ARCH := $(filter-out $(HOST_ARCH),amd64 arm64)
FOREIGN_TRIPLET := $(if $(filter arm64,$(FOREIGN_ARCH)),aarch64,x86_64)-linux-gnu
FOREIGN_ROOT := $(abspath $(VM)/$(FOREIGN_ARCH)/root)
FOREIGN_LIBRARIES := $(FOREIGN_ROOT)/usr/lib/$(FOREIGN_TRIPLET):$(FOREIGN_ROOT)/lib/$(FOREIGN_TRIPLET)
FOREIGN_PACKAGES := $(FOREIGN_ROOT)/usr/lib/$(FOREIGN_TRIPLET)/pkgconfig

.PHONY: test-fleet test-vm bpf-budget bpf-budget-host guests runtime-guests guest-packages cross-build

test-vm: guests $(VM)/amd64/linux-6.12 ## run the live tests in QEMU: Linux 6.1, 6.12, arm64 and any EXTRA_KERNELS
	cd tests && ALL_GUESTS=1 EXTRA_KERNELS='$(abspath $(EXTRA_KERNELS))' \
		$(PYTHON) -B -m pytest -n 2 --dist loadgroup vm $(PYTEST_FLAGS)

test-fleet: all sanitized unit-tests toy $(VM)/$(HOST_ARCH)/linux-6.1 $(VM)/$(HOST_ARCH)/systemd ## test the package under systemd, and the servers that the environment names (as root)
	cd tests && FLEET=1 $(PYTHON) -B -m pytest fleet $(PYTEST_FLAGS)

GUEST ?= $(HOST_ARCH)

bpf-budget: all toy $(VM)/$(GUEST)/linux-6.1 $(if $(filter $(FOREIGN_ARCH),$(GUEST)),cross-build) ## show how near the BPF programs are to the limits of Linux 6.1; GUEST=amd64|arm64
	$(Q)cd tests && $(PYTHON) -B -m vm.budget $(GUEST)

bpf-budget-host: all toy ## the same in seconds, on this machine's kernel (as root)
	$(Q)cd tests && $(PYTHON) -B -m pytest -qs -rs live/test_bpf_budget.py

guests: all toy guest-packages cross-build ## prepare the two guests that make test boots

runtime-guests: guests $(VM)/$(FOREIGN_ARCH)/runtimes

guest-packages: $(VM)/amd64/linux-6.1 $(VM)/arm64/linux-6.1

cross-build: $(VM)/$(FOREIGN_ARCH)/root
	$(Q)$(MAKE) --no-print-directory BUILD=$(VM)/$(FOREIGN_ARCH)/build SANITIZE= \
		CC=$(FOREIGN_TRIPLET)-gcc AR=$(FOREIGN_TRIPLET)-ar CFLAGS=-O1 \
		PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(FOREIGN_ROOT) PKG_CONFIG_LIBDIR=$(FOREIGN_PACKAGES) pkg-config' \
		CPPFLAGS='-isystem $(FOREIGN_ROOT)/usr/include -isystem $(FOREIGN_ROOT)/usr/include/$(FOREIGN_TRIPLET)' \
		LDFLAGS='-L$(FOREIGN_ROOT)/usr/lib/$(FOREIGN_TRIPLET) -Wl,-rpath-link,$(FOREIGN_LIBRARIES)' all toy

# The downloads for one architecture share an apt state, so each one depends on the one before.
$(VM)/%/root: scripts/vm/fetch.sh
	$(call say,FETCH)
	$(Q)rm -rf $@ && $< $(@D) $* root && touch $@

$(VM)/%/linux-6.1: $(VM)/%/root
	$(call say,FETCH)
	$(Q)rm -rf $@ && scripts/vm/fetch.sh $(@D) $* 6.1 && touch $@

$(VM)/%/runtimes: $(VM)/%/linux-6.1
	$(call say,FETCH)
	$(Q)rm -rf $@ && scripts/vm/fetch.sh $(@D) $* runtimes && touch $@

$(VM)/%/linux-6.12: $(VM)/%/linux-6.1
	$(call say,FETCH)
	$(Q)rm -rf $@ && scripts/vm/fetch.sh $(@D) $* 6.12 && touch $@

$(VM)/$(HOST_ARCH)/systemd: scripts/vm/systemd-root.sh
	$(call say,FETCH)
	$(Q)rm -rf $@ && $< $@ && touch $@
