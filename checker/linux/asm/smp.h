/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The number of this CPU. */
#ifndef _SHIM_ASM_SMP_H
#define _SHIM_ASM_SMP_H

#define raw_smp_processor_id()	((int)shim_cpu())
#define __smp_processor_id()	(__shim_pinned(), raw_smp_processor_id())

#endif /* _SHIM_ASM_SMP_H */
