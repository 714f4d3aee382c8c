// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Messages, which go nowhere, and panics, which fail the model. */

static int SHIM(_printk)(const char *format, ...)
{
	return 0;
}

static int SHIM(_printk_deferred)(const char *format, ...)
{
	return 0;
}

static int SHIM(___ratelimit)(void *state, const char *function)
{
	return 0;
}

static void SHIM(dump_stack)(void)
{
}

static void SHIM(panic)(const char *format, ...)
{
	shim_fail("panic()");
	__builtin_trap();
}

static const int SHIM(oops_in_progress);
static const atomic_t SHIM(panic_cpu) = ATOMIC_INIT(PANIC_CPU_INVALID);

SHIM_ZERO(bool, panic_in_progress)
SHIM_ZERO(bool, panic_on_this_cpu)
SHIM_ZERO(bool, panic_on_other_cpu)
