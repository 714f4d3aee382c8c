/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* There is no run queue: this makes migrate_disable() a call, which the runtime answers. */
#ifndef _SHIM_GENERATED_RQ_OFFSETS_H
#define _SHIM_GENERATED_RQ_OFFSETS_H

#define RQ_nr_pinned		0
#define INSTANTIATE_EXPORTED_MIGRATE_DISABLE

#endif /* _SHIM_GENERATED_RQ_OFFSETS_H */
