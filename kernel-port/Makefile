# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds module/kslots.ko for the running kernel, or for the one built in KDIR.
# The goal `profiler` builds only module/profiler/kslots_profiler.ko.
# Other variables (ARCH, CROSS_COMPILE, LLVM, W, C) pass through to Kbuild.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean profiler
modules clean profiler:
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel build in $(KDIR): install the kernel's headers, or set KDIR." >&2; \
		exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)/module" $(@:profiler=profiler/kslots_profiler.ko)
