// SPDX-License-Identifier: GPL-2.0 OR MIT
/* No clock advances, and random numbers are the least that they may be. */

static const unsigned long SHIM(jiffies) = INITIAL_JIFFIES;
static const u64 SHIM(jiffies_64) = INITIAL_JIFFIES;

SHIM_ZERO(u64, sched_clock)
SHIM_ZERO(u64, ktime_get)
SHIM_ZERO(u64, ktime_get_mono_fast_ns)
SHIM_ZERO(u8, get_random_u8)
SHIM_ZERO(u16, get_random_u16)
SHIM_ZERO(u32, get_random_u32)
SHIM_ZERO(u64, get_random_u64)
SHIM_ZERO(u32, __get_random_u32_below)

static void SHIM(get_random_bytes)(void *to, size_t len)
{
	memset(to, 0, len);
}

static unsigned long SHIM(__msecs_to_jiffies)(unsigned int ms)
{
	return ms;
}

static void SHIM(__udelay)(void)
{
	cpu_relax();
}

static void SHIM(__ndelay)(void)
{
	cpu_relax();
}

static void SHIM(__const_udelay)(void)
{
	cpu_relax();
}

static void SHIM(msleep)(void)
{
	shim_might_sleep();
	cpu_relax();
}
