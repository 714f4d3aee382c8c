// SPDX-License-Identifier: GPL-2.0 OR MIT

DEFINE_KS_COUNTER(ledger_reserves);
DEFINE_KS_COUNTER(ledger_releases);
DEFINE_KS_COUNTER(ledger_modifies);
DEFINE_KS_COUNTER(ledger_refusals);
DEFINE_KS_COUNTER(ledger_accounts_made);
DEFINE_KS_COUNTER(ledger_accounts_freed);

/* What the ledger keeps for one task, for as long as the task has a claim. */
struct bp_account {
	struct rhash_head link;
	struct task_struct *task;	/* which each claim's event keeps allocated */
	refcount_t claims;
	struct rcu_head rcu;
	struct ks_breakpoint_task books;
};

/* What it keeps for one event, whose pmu_private points here while it has a register. */
struct bp_claim {
	struct ks_breakpoint entry;
	struct bp_account *account;	/* NULL for a CPU's event */
	bool lent;			/* for one of dbg_claims: it is in use */
};

static struct ks_breakpoint_ledger bp_ledger;
static int bp_registers[TYPE_MAX] __ro_after_init;

static struct rhashtable bp_accounts;
static const struct rhashtable_params bp_accounts_params = {
	.head_offset = offsetof(struct bp_account, link),
	.key_offset = offsetof(struct bp_account, task),
	.key_len = sizeof(struct task_struct *),
	.automatic_shrinking = true,
};

/* The debugger cannot allocate, so each CPU has a claim ready for each register. */
static struct bp_claim __percpu *dbg_claims __ro_after_init;
static int dbg_claims_per_cpu __ro_after_init;

static int hw_breakpoint_slots_cached(enum bp_type_idx class)
{
	return bp_registers[class];
}

static int __init init_bp_accounts(void)
{
	return rhashtable_init(&bp_accounts, &bp_accounts_params);
}

static int __init init_breakpoint_slots(void)
{
	int class;

	for (class = 0; class < TYPE_MAX; class++) {
		bp_registers[class] = hw_breakpoint_slots(class);
		dbg_claims_per_cpu += IS_ENABLED(CONFIG_KGDB) ? bp_registers[class] : 0;
	}
	if (dbg_claims_per_cpu) {
		dbg_claims = __alloc_percpu(dbg_claims_per_cpu * sizeof(struct bp_claim),
					    __alignof__(struct bp_claim));
		if (!dbg_claims)
			return -ENOMEM;
	}
	if (TYPE_INST == TYPE_DATA)
		return ks_breakpoint_init_shared(&bp_ledger, bp_registers[TYPE_DATA], GFP_KERNEL);
	return ks_breakpoint_init_separate(&bp_ledger, bp_registers[TYPE_INST],
					   bp_registers[TYPE_DATA], GFP_KERNEL);
}

/* Finds or makes the task's account, and counts one more claim on it. */
static struct bp_account *bp_get_account(struct task_struct *task)
{
	struct bp_account *found, *new = NULL;

	for (;;) {
		rcu_read_lock();
		if (new)
			found = rhashtable_lookup_get_insert_fast(&bp_accounts, &new->link,
								  bp_accounts_params);
		else
			found = rhashtable_lookup(&bp_accounts, &task, bp_accounts_params);
		if (!IS_ERR_OR_NULL(found) && !refcount_inc_not_zero(&found->claims)) {
			/* Its last user may be preempted: take it out, rather than wait. */
			rhashtable_remove_fast(&bp_accounts, &found->link, bp_accounts_params);
			rcu_read_unlock();
			continue;
		}
		rcu_read_unlock();

		if (found) {
			kfree(new);
			return found;
		}
		if (new) {
			ks_count(ledger_accounts_made, 1);
			return new;
		}
		new = kzalloc(sizeof(*new), GFP_KERNEL);
		if (!new)
			return ERR_PTR(-ENOMEM);
		new->task = task;
		refcount_set(&new->claims, 1);
		ks_breakpoint_task_init(&bp_ledger, &new->books);
	}
}

static void bp_free_claim(struct bp_claim *claim)
{
	struct bp_account *account = claim->account;

	if (account && refcount_dec_and_test(&account->claims)) {
		rhashtable_remove_fast(&bp_accounts, &account->link, bp_accounts_params);
		kfree_rcu(account, rcu);
		ks_count(ledger_accounts_freed, 1);
	}
	kfree(claim);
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

int reserve_bp_slot(struct perf_event *event)
{
	struct ks_breakpoint_task *books = NULL;
	struct bp_account *account;
	struct bp_claim *claim;
	int err;

	if (!bp_watches_something(event->attr.bp_type))
		return -EINVAL;
	claim = constraints_initialized ? kzalloc(sizeof(*claim), GFP_KERNEL) : NULL;
	if (!claim)
		return -ENOMEM;
	if (event->hw.target) {
		account = bp_get_account(event->hw.target);
		if (IS_ERR(account)) {
			kfree(claim);
			return PTR_ERR(account);
		}
		claim->account = account;
		books = &account->books;
	}
	err = ks_breakpoint_reserve(&bp_ledger, &claim->entry, books,
				    event->cpu < 0 ? KS_BREAKPOINT_ANY_CPU : event->cpu,
				    bp_kind(event->attr.bp_type), hw_breakpoint_weight(event),
				    NULL);
	if (err) {
		bp_free_claim(claim);
		return bp_refusal(err);
	}
	event->pmu_private = claim;
	ks_count(ledger_reserves, 1);
	return 0;
}

void release_bp_slot(struct perf_event *event)
{
	struct bp_claim *claim = event->pmu_private;

	if (WARN_ON_ONCE(!claim || ks_breakpoint_release(&bp_ledger, &claim->entry)))
		return;
	event->pmu_private = NULL;
	bp_free_claim(claim);
	ks_count(ledger_releases, 1);
}

/* One step: after a refusal the event still has its old register. */
static int modify_bp_slot(struct perf_event *event, u64 from, u64 to)
{
	struct bp_claim *claim = event->pmu_private;
	int err;

	if (!bp_watches_something(to) || WARN_ON_ONCE(!claim))
		return -EINVAL;
	err = ks_breakpoint_modify(&bp_ledger, &claim->entry, bp_kind(to),
				   hw_breakpoint_weight(event), NULL);
	if (err)
		return bp_refusal(err);
	ks_count(ledger_modifies, 1);
	return 0;
}

/*
 * The debugger's events are CPUs' own. It calls with every other CPU stopped,
 * perhaps inside the ledger, so these two never wait.
 */
int dbg_reserve_bp_slot(struct perf_event *event)
{
	struct bp_claim *claim;
	int i, err;

	if (event->hw.target || event->pmu_private || !bp_watches_something(event->attr.bp_type))
		return -EINVAL;
	for (i = 0; i < dbg_claims_per_cpu; i++) {
		claim = per_cpu_ptr(dbg_claims, event->cpu) + i;
		if (claim->lent)
			continue;
		err = ks_breakpoint_try_reserve(&bp_ledger, &claim->entry, NULL, event->cpu,
						bp_kind(event->attr.bp_type),
						hw_breakpoint_weight(event), NULL);
		if (!err) {
			claim->lent = true;
			event->pmu_private = claim;
		}
		return err;
	}
	return -ENOSPC;
}

int dbg_release_bp_slot(struct perf_event *event)
{
	struct bp_claim *claim = event->pmu_private;
	int err;

	if (!claim || !claim->lent)
		return -ENOENT;
	err = ks_breakpoint_try_release(&bp_ledger, &claim->entry);
	if (!err) {
		claim->lent = false;
		event->pmu_private = NULL;
	}
	return err;
}

bool hw_breakpoint_is_used(void)
{
	return constraints_initialized && ks_breakpoint_in_use(&bp_ledger);
}
