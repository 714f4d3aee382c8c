/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What comes before a model: what Kbuild puts before each file, and the checker's calls. */
#ifndef _SHIM_PRELUDE_H
#define _SHIM_PRELUDE_H

#include <linux/kconfig.h>
#include <linux/compiler_types.h>
#include <linux/types.h>

#include <shim/enums.h>
#include <shim/backend.h>

/* These would give a function a second section, after that of __no_kcsan. */
#undef __noinstr_section
#define __noinstr_section(section)	noinline __no_kcsan

#define barrier()	shim_light_barrier()
#define __shim_pinned()	shim_forbid(shim_may_migrate(), "relies on its CPU while preemptible")

#endif /* _SHIM_PRELUDE_H */
