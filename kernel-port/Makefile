# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds module/kslots.ko for the running kernel, or for the one built in KDIR.
# Other variables (ARCH, CROSS_COMPILE, LLVM, W, C) pass through to Kbuild.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean
modules clean:
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel build in $(KDIR): install the kernel's headers, or set KDIR." >&2; \
		exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)/module" $@
