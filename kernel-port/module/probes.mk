# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Kernel features by compile test, since distributions backport them and a
# version number says little. probed.h defines KS_HAVE_NAME as 1 if
# probes/name.c compiles and the kernel exports every symbol that it uses.
# If not, probes/name.log says why.
#
# The including Kbuild names the objects that read probed.h in ks-probed-objects.

ks-probes := $(patsubst $(src)/%.c,%.have,$(sort $(wildcard $(src)/probes/*.c)))
ks-symvers := $(objtree)/Module.symvers

# Reads nm's list of undefined symbols, and fails if vmlinux does not export one.
ks-all-exported = awk 'FILENAME != "-" { if ($$3 == "vmlinux") exported[$$2]; next } \
	!($$NF in exported) { print $$NF " is not exported"; missing = 1 } \
	END { exit missing }' $(ks-symvers) -

# The release is in the command so that a change of kernel probes again.
quiet_cmd_ks_probe = PROBE   $<
      cmd_ks_probe = : $(KERNELRELEASE); mkdir -p $(@D); \
	if { $(CC) $(c_flags) -Wno-error -c -o $(@:.have=.o) $< && \
	     $(NM) -u $(@:.have=.o) | $(ks-all-exported); } >$(@:.have=.log) 2>&1; \
	then echo "$(pound)define KS_HAVE_$$(echo $* | tr a-z- A-Z_) 1"; fi >$@; \
	rm -f $(@:.have=.o) $(depfile)

$(obj)/probes/%.have: $(src)/probes/%.c $(ks-symvers) FORCE
	$(call if_changed,ks_probe)

filechk_ks_probed = cat /dev/null $(filter %.have,$^)

$(obj)/probed.h: $(addprefix $(obj)/,$(ks-probes)) FORCE
	$(call filechk,ks_probed)

$(addprefix $(obj)/,$(ks-probed-objects)): $(obj)/probed.h

ccflags-y += -I$(obj)
targets += $(ks-probes)
clean-files += probed.h $(ks-probes:.have=.log)
