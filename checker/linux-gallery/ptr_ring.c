// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One producer and one consumer pass three items through a ring of two. Each arrives whole. */
#include <linux/ptr_ring.h>
#include <kslots/check.h>

/* Before 7.3, the producer tests a slot with a plain read. */
KS_WAIVE("__ptr_ring_produce");

static struct ptr_ring ring;
static int items[3], sent, received;

KS_SETUP() { ptr_ring_init(&ring, 2, GFP_KERNEL); }

static void receive(void)
{
	int *item = ptr_ring_consume(&ring);

	if (item)
		ks_assert(*item == ++received);
}

KS_THREAD(producer, 0)
{
	for (int i = 0; i < ARRAY_SIZE(items); i++) {
		items[sent] = sent + 1;
		sent += !ptr_ring_produce(&ring, &items[sent]);
	}
}

KS_THREAD(consumer, 1) { receive(); receive(); }

KS_FINALLY()
{
	receive();
	receive();
	ks_assert(received == sent);
}
