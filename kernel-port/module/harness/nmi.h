/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* NMIs on demand, where a module can send them: on x86-64. One user at a time. */
#ifndef KS_HARNESS_NMI_H
#define KS_HARNESS_NMI_H

#include <linux/errno.h>
#include <linux/kconfig.h>

#include "probed.h"

#if defined(KS_HAVE_APIC_STATIC_CALL) || defined(KS_HAVE_APIC_DRIVER)

#define KS_HAVE_NMI 1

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
