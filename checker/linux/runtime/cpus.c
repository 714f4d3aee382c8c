// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The model's CPUs, which are all possible and online, and their masks. */

#include <linux/cpumask.h>

static unsigned int SHIM(nr_cpu_ids), SHIM(__num_possible_cpus), SHIM(__num_online_cpus);
static struct cpumask SHIM(__cpu_possible_mask), SHIM(__cpu_present_mask);
static struct cpumask SHIM(__cpu_online_mask), SHIM(__cpu_active_mask);

static void shim_boot(void)
{
	unsigned int count = shim_cpus();
	struct cpumask all = { { ~0UL >> (BITS_PER_LONG - count) } };

	shim_for_nr_cpu_ids = count;
	shim_for___num_possible_cpus = count;
	shim_for___num_online_cpus = count;
	shim_for___cpu_possible_mask = all;
	shim_for___cpu_present_mask = all;
	shim_for___cpu_online_mask = all;
	shim_for___cpu_active_mask = all;
}

/* Its number puts it before the model's own KS_SETUP(). */
static const struct __ks_declaration shim_booting = { __KS_SETUP, -1, "boot", .body = shim_boot };
static const struct __ks_declaration *shim_booted __used __section("shim_declarations") =
	&shim_booting;

static void SHIM(migrate_disable)(void)
{
	shim_mask(SHIM_MIGRATION);
}

static void SHIM(migrate_enable)(void)
{
	shim_unmask(SHIM_MIGRATION);
}

static void SHIM(__local_bh_enable_ip)(unsigned long ip, unsigned int count)
{
	__preempt_count_sub(count);
}

static void SHIM(kick_all_cpus_sync)(void)
{
	shim_heavy_barrier();
}

static void SHIM(cpus_read_lock)(void)
{
	shim_might_sleep();
}

static void SHIM(cpus_read_unlock)(void)
{
}

static DEFINE_PER_CPU(unsigned long, SHIM(local_interrupt_disable_state));

static int *SHIM(shim_hardirq_disables)(void)
{
	static DEFINE_PER_CPU(int, hardirq_disables);

	return raw_cpu_ptr(&hardirq_disables);
}

/* No CPU comes or goes, so no callback runs. */
SHIM_ZERO(int, __cpuhp_setup_state)
SHIM_ZERO(int, __cpuhp_state_add_instance)
SHIM_ZERO(int, __cpuhp_state_remove_instance)
