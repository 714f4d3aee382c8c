// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An owner drops its reference while two CPUs try to take one. The last of them cleans up. */
#include "lib/rcuref.c"
#include <kslots/check.h>

static rcuref_t users;
static int written[3], releases;

KS_SETUP() { rcuref_init(&users, 1); }

static void use_and_put(int user)
{
	written[user] = 1;
	if (rcuref_put(&users)) {
		memset(written, 0, sizeof(written));
		releases++;
	}
}

static void borrow(int user)
{
	bool is_taken;

	rcu_read_lock();
	is_taken = rcuref_get(&users);
	rcu_read_unlock();
	if (is_taken)
		use_and_put(user);
}

KS_THREAD(owner, 0) { use_and_put(0); }
KS_THREAD(first, 1) { borrow(1); }
KS_THREAD(second, 2) { borrow(2); }

KS_FINALLY() { ks_assert(releases == 1); }
