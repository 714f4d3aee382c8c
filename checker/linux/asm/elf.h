/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The types that headers want for executables. */
#ifndef _SHIM_ASM_ELF_H
#define _SHIM_ASM_ELF_H

#define ELF_CLASS		ELFCLASS64
#define ELF_DATA		ELFDATA2LSB
#define ELF_ARCH		EM_NONE

typedef unsigned long elf_greg_t, elf_gregset_t[1], elf_fpregset_t;

#endif /* _SHIM_ASM_ELF_H */
