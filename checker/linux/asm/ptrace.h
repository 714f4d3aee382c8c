/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Registers, of which a model has none. */
#ifndef _SHIM_ASM_PTRACE_H
#define _SHIM_ASM_PTRACE_H

struct pt_regs {
	unsigned long ip, sp;
};

#define user_mode(regs)			false
#define instruction_pointer(regs)	((regs)->ip)
#define user_stack_pointer(regs)	((regs)->sp)

#endif /* _SHIM_ASM_PTRACE_H */
