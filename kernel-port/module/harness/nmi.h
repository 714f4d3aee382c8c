/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* NMIs for one user at a time: on x86-64, and on arm64 with pseudo-NMI. */
#ifndef KS_HARNESS_NMI_H
#define KS_HARNESS_NMI_H

#include <linux/errno.h>
#include <linux/kconfig.h>

#include "probed.h"

#if defined(KS_HAVE_APIC_STATIC_CALL) || defined(KS_HAVE_APIC_DRIVER)
#define KS_NMI_BY_APIC 1
#elif defined(CONFIG_ARM64_PSEUDO_NMI) && defined(CONFIG_HW_PERF_EVENTS)
#define KS_NMI_BY_PMU 1
#endif

#if defined(KS_NMI_BY_APIC) || defined(KS_NMI_BY_PMU)

int ks_nmi_start(void (*handler)(void *data), void *data);
void ks_nmi_send(unsigned int cpu);
void ks_nmi_stop(void);

#else

static inline int ks_nmi_start(void (*handler)(void *data), void *data)
{
	return -EOPNOTSUPP;
}

static inline void ks_nmi_send(unsigned int cpu)
{
}

static inline void ks_nmi_stop(void)
{
}

#endif

#endif /* KS_HARNESS_NMI_H */
