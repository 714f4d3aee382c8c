// SPDX-License-Identifier: GPL-2.0 OR MIT

DEFINE_KS_COUNTER(ledger_reserves);
DEFINE_KS_COUNTER(ledger_releases);
DEFINE_KS_COUNTER(ledger_modifies);
DEFINE_KS_COUNTER(ledger_refusals);

static struct ks_breakpoint_ledger bp_ledger;
static int bp_registers[TYPE_MAX] __ro_after_init;

/* The two fields are plain words, so that sched.h and perf_event.h need no more headers. */
static struct ks_breakpoint_task *bp_account(struct task_struct *task)
{
	BUILD_BUG_ON(sizeof(struct ks_breakpoint_task) > sizeof(task->perf_bp_account));
	return (struct ks_breakpoint_task *)task->perf_bp_account;
}

static struct ks_breakpoint *bp_claim(struct perf_event *event)
{
	BUILD_BUG_ON(sizeof(struct ks_breakpoint) > sizeof(event->hw.bp_claim));
	return (struct ks_breakpoint *)event->hw.bp_claim;
}

/*
 * For a new task, before it inherits events. The account needs no teardown: each
 * event keeps its target allocated until it has released its register.
 */
void hw_breakpoint_init_task(struct task_struct *task)
{
	ks_breakpoint_task_init(&bp_ledger, bp_account(task));
}

static int hw_breakpoint_slots_cached(enum bp_type_idx class)
{
	return bp_registers[class];
}

static int __init init_breakpoint_slots(void)
{
	int class;

	/* The one task that no fork made. */
	hw_breakpoint_init_task(&init_task);
	for (class = 0; class < TYPE_MAX; class++)
		bp_registers[class] = hw_breakpoint_slots(class);
	if (TYPE_INST == TYPE_DATA)
		return ks_breakpoint_init_shared(&bp_ledger, bp_registers[TYPE_DATA], GFP_KERNEL);
	return ks_breakpoint_init_separate(&bp_ledger, bp_registers[TYPE_INST],
					   bp_registers[TYPE_DATA], GFP_KERNEL);
}

static bool bp_watches_something(u64 type)
{
	return type != HW_BREAKPOINT_EMPTY && type != HW_BREAKPOINT_INVALID;
}

static enum ks_breakpoint_kind bp_kind(u64 type)
{
	return type & HW_BREAKPOINT_RW ? KS_BREAKPOINT_DATA : KS_BREAKPOINT_INSTRUCTION;
}

/* To perf, a class with no registers is full, and a CPU that cannot exist is no device. */
static int bp_refusal(int err)
{
	ks_count(ledger_refusals, 1);
	if (err == -ENODEV)
		return -ENOSPC;
	return err == -ERANGE ? -ENODEV : err;
}

static __always_inline int bp_reserve(struct perf_event *event, bool wait)
{
	struct ks_breakpoint_task *account = event->hw.target ? bp_account(event->hw.target) : NULL;
	int cpu = event->cpu < 0 ? KS_BREAKPOINT_ANY_CPU : event->cpu;
	enum ks_breakpoint_kind kind = bp_kind(event->attr.bp_type);
	int weight = hw_breakpoint_weight(event);
	struct ks_breakpoint *claim = bp_claim(event);
	int err;

	if (!constraints_initialized)
		return -ENOMEM;
	if (!bp_watches_something(event->attr.bp_type))
		return -EINVAL;
	if (wait)
		err = ks_breakpoint_reserve(&bp_ledger, claim, account, cpu, kind, weight, NULL);
	else
		err = ks_breakpoint_try_reserve(&bp_ledger, claim, account, cpu, kind, weight,
						NULL);
	if (err)
		return bp_refusal(err);
	ks_count(ledger_reserves, 1);
	return 0;
}

int reserve_bp_slot(struct perf_event *event)
{
	return bp_reserve(event, true);
}

void release_bp_slot(struct perf_event *event)
{
	if (!WARN_ON_ONCE(ks_breakpoint_release(&bp_ledger, bp_claim(event))))
		ks_count(ledger_releases, 1);
}

/* One step: after a refusal the event still has its old register. */
static int modify_bp_slot(struct perf_event *event, u64 from, u64 to)
{
	int err;

	if (!bp_watches_something(to))
		return -EINVAL;
	err = ks_breakpoint_modify(&bp_ledger, bp_claim(event), bp_kind(to),
				   hw_breakpoint_weight(event), NULL);
	if (err)
		return bp_refusal(err);
	ks_count(ledger_modifies, 1);
	return 0;
}

/*
 * The debugger calls with every other CPU stopped, perhaps inside the ledger, so
 * these two never wait.
 */
int dbg_reserve_bp_slot(struct perf_event *event)
{
	return bp_reserve(event, false);
}

int dbg_release_bp_slot(struct perf_event *event)
{
	int err = ks_breakpoint_try_release(&bp_ledger, bp_claim(event));

	if (!err)
		ks_count(ledger_releases, 1);
	/* A breakpoint that was set before perf started has reserved nothing. */
	return err == -ENOENT ? 0 : err;
}

bool hw_breakpoint_is_used(void)
{
	return constraints_initialized && ks_breakpoint_in_use(&bp_ledger);
}
