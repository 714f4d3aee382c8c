# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds ks-experiments, and module/ks_experiments.ko for the running kernel or the one in KDIR.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean
modules: ks-experiments
modules clean:
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)/module" $@

ks-experiments: $(wildcard *.[ch] ../support/*.[ch]) module/interface.h
	$(CROSS_COMPILE)gcc -O2 -Wall $(KCFLAGS) -D_GNU_SOURCE $(STATIC) -pthread -o $@ $(filter %.c,$^)
