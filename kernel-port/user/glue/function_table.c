// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The function table's headers behind a table of functions, which src/function_table.rs mirrors. */
#include <kslots/function_table_links.h>

/* In the kernel and under the checker, the headers' own regions without preemption suffice. */
#ifdef _SHIM_BACKEND_RCU_H
#define section_begin()	rcu_read_lock()
#define section_end()	rcu_read_unlock()
#else
#define section_begin()	((void)0)
#define section_end()	((void)0)
#endif

struct pair {
	unsigned long address;
	u64 value;
};

struct entry {
	struct ks_function function;
	u64 value;
	struct rcu_head rcu;
};

static struct entry *entry_of(struct ks_function *function)
{
	return container_of(function, struct entry, function);
}

static struct ks_function_table *create(u64 seed)
{
	struct ks_function_table *table = kmalloc(sizeof(*table), GFP_KERNEL);

	if (table && !ks_function_table_init(table, seed))
		return table;
	if (table)
		ks_function_table_destroy(table, NULL, NULL);
	kfree(table);
	return NULL;
}

static void release_entry(struct ks_function *function, void *context)
{
	u32 *left = context;

	--*left;
	kfree(entry_of(function));
}

static void destroy(struct ks_function_table *table)
{
	u32 left = ks_function_table_count(table);

	ks_function_table_destroy(table, release_entry, &left);
	WARN_ON(left);
	kfree(table);
	rcu_barrier();
}

static void retire(struct ks_function **functions, size_t count)
{
	while (count--)
		kfree_rcu(entry_of(functions[count]), rcu);
}

static int put(struct ks_function_table *table, const struct pair *pairs, size_t count,
	       bool replace)
{
	struct ks_function **batch = kmalloc_array(count + 1, sizeof(*batch), GFP_KERNEL);
	struct entry *entry;
	int err = -ENOMEM;
	size_t made;

	for (made = 0; batch && made < count; made++) {
		entry = kmalloc(sizeof(*entry), GFP_KERNEL);
		if (!entry)
			break;
		entry->function.address = pairs[made].address;
		entry->value = pairs[made].value;
		batch[made] = &entry->function;
	}
	if (batch && made == count)
		err = replace ? ks_function_table_replace(table, batch, count) :
				ks_function_table_insert(table, batch, count);
	while (err && made--)
		kfree(entry_of(batch[made]));
	if (!err && replace)
		retire(batch, count);
	kfree(batch);
	return err;
}

static int take(struct ks_function_table *table, const unsigned long *addresses, size_t count,
		struct ks_function **scratch)
{
	int err = ks_function_table_remove(table, addresses, count, scratch);

	if (!err)
		retire(scratch, count);
	return err;
}

/* With no @index, by address. Returns the entry's index, or -ENOENT. */
static int get(struct ks_function_table *table, const u32 *index, unsigned long address, u64 *value)
{
	struct ks_function *function;
	int found = -ENOENT;

	rcu_read_lock();
	function = index ? ks_function_table_lookup_index(table, *index, address) :
			   ks_function_table_lookup(table, address);
	if (function) {
		*value = entry_of(function)->value;
		found = function->index;
	}
	rcu_read_unlock();
	return found;
}

static void walk(struct ks_function_table *table, void (*visit)(void *, unsigned long, u64),
		 void *context)
{
	struct ks_function *function;
	u32 cursor = 0;

	rcu_read_lock();
	while ((function = ks_function_table_next(table, &cursor)))
		visit(context, function->address, entry_of(function)->value);
	rcu_read_unlock();
}

static u32 count(struct ks_function_table *table)
{
	return ks_function_table_count(table);
}

static void synchronize(struct ks_function_table *table)
{
	ks_function_table_synchronize(table);
	rcu_barrier();
}

enum event { ENTRY, MODIFY_RETURN, EXIT, RELEASE };

/* Tells one function of all that happens to it. That answers with a result, or with 0. */
struct link {
	struct ks_link link;
	u64 (*tell)(void *context, enum event event, unsigned long address, u64 cookie, u64 result);
	void *context;
};

static u64 tell(struct ks_link *inner, enum event event, const struct ks_hit *hit, u64 result)
{
	struct link *link = container_of(inner, struct link, link);

	return link->tell(link->context, event, hit->address, hit->cookie, result);
}

/* Each call checks that its link's word starts as 0, and lasts until the exit. */
static void on_entry(struct ks_link *link, const struct ks_hit *hit)
{
	WARN_ON(*hit->data);
	*hit->data = ~hit->cookie;
	tell(link, ENTRY, hit, 0);
}

static bool on_modify_return(struct ks_link *link, const struct ks_hit *hit, u64 *result)
{
	WARN_ON(*hit->data != ~hit->cookie);
	*result = tell(link, MODIFY_RETURN, hit, 0);
	return *result;
}

static void on_exit(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
	WARN_ON(*hit->data != ~hit->cookie);
	tell(link, EXIT, hit, result);
}

static void on_release(struct ks_link *link)
{
	tell(link, RELEASE, &(struct ks_hit){}, 0);
	kfree(link);
}

static struct ks_dispatcher *create_dispatcher(u64 seed)
{
	struct ks_dispatcher *d = kmalloc(sizeof(*d), GFP_KERNEL);

	if (d && !ks_dispatcher_init(d, seed))
		return d;
	if (d)
		ks_dispatcher_destroy(d);
	kfree(d);
	return NULL;
}

static void destroy_dispatcher(struct ks_dispatcher *d)
{
	ks_dispatcher_destroy(d);
	kfree(d);
	rcu_barrier();
}

static int attach(struct ks_dispatcher *d, struct link **made, bool entry_only,
		  typeof((*made)->tell) tell, void *context, const unsigned long *addresses,
		  const u64 *cookies, size_t count)
{
	struct link *link = kzalloc(sizeof(*link), GFP_KERNEL);
	int err;

	if (!link)
		return -ENOMEM;
	link->link.entry = on_entry;
	link->link.modify_return = entry_only ? NULL : on_modify_return;
	link->link.exit = entry_only ? NULL : on_exit;
	link->link.release = on_release;
	link->tell = tell;
	link->context = context;
	err = ks_dispatcher_attach(d, &link->link, addresses, cookies, count);
	if (err)
		kfree(link);
	else
		*made = link;
	return err;
}

static void detach(struct ks_dispatcher *d, struct link *link)
{
	ks_dispatcher_detach(d, &link->link);
}

static u32 reap(struct ks_dispatcher *d)
{
	return ks_dispatcher_reap(d);
}

static int index_of(struct ks_dispatcher *d, unsigned long address)
{
	int index;

	section_begin();
	index = ks_dispatcher_index(d, address);
	section_end();
	return index;
}

static u64 missed(struct ks_dispatcher *d)
{
	return ks_dispatcher_missed(d);
}

static u64 call(struct ks_dispatcher *d, const u32 *index, unsigned long address,
		u64 (*function)(void *), void *context)
{
	struct ks_call frame;
	u64 result;
	bool skip;

	section_begin();
	skip = index ? ks_call_enter_index(d, &frame, *index, address, NULL) :
		       ks_call_enter(d, &frame, address, NULL);
	section_end();
	result = skip ? frame.result : function(context);
	section_begin();
	ks_call_exit(d, &frame, NULL, result);
	section_end();
	return result;
}

const struct {
	typeof(create) *create;
	typeof(destroy) *destroy;
	typeof(put) *put;
	typeof(take) *take;
	typeof(get) *get;
	typeof(walk) *walk;
	typeof(count) *count;
	typeof(synchronize) *synchronize;
	typeof(create_dispatcher) *create_dispatcher;
	typeof(destroy_dispatcher) *destroy_dispatcher;
	typeof(attach) *attach;
	typeof(detach) *detach;
	typeof(reap) *reap;
	typeof(index_of) *index_of;
	typeof(missed) *missed;
	typeof(call) *call;
} ks_glue_function_table = {
	create, destroy, put, take, get, walk, count, synchronize, create_dispatcher,
	destroy_dispatcher, attach, detach, reap, index_of, missed, call,
};
