/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * The function table's lookups, which src/function_table/c.rs calls. Whoever includes this has
 * defined struct map; create(), in which every value is 1, and destroy(); attach() and detach(),
 * for a thread that will read; enter() and leave(), around a read; and value_of(), 0 if absent.
 */
static unsigned long guard_held(struct map *map, const unsigned long *keys, size_t count)
{
	unsigned long found = 0;

	enter();
	for (size_t i = 0; i < count; i++)
		found += value_of(map, keys[i]);
	leave();
	return found;
}

static unsigned long own_guard(struct map *map, const unsigned long *keys, size_t count)
{
	unsigned long found = 0;

	for (size_t i = 0; i < count; i++) {
		enter();
		found += value_of(map, keys[i]);
		leave();
	}
	return found;
}

static const struct map_calls {
	typeof(create) *create;
	typeof(destroy) *destroy;
	typeof(attach) *attach;
	typeof(detach) *detach;
	typeof(guard_held) *guard_held;
	typeof(own_guard) *own_guard;
} map_calls = { create, destroy, attach, detach, guard_held, own_guard };
