# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds ks-checks, and gate/ks_gate.ko for the running kernel or the one in KDIR.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean
modules: ks-checks
modules clean:
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)/gate" $@

ks-checks: $(wildcard *.[ch] ../support/*.[ch])
	$(CROSS_COMPILE)gcc -O1 -Wall $(KCFLAGS) -D_GNU_SOURCE -static -pthread -o $@ $(filter %.c,$^)
