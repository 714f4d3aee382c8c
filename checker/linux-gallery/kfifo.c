// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One producer and one consumer pass three values through a FIFO of two, with no lock. */
#include "lib/kfifo.c"
#include <kslots/check.h>

static DEFINE_KFIFO(fifo, int, 2);
static int sent, received;

static void receive(void)
{
	int value;

	if (kfifo_out(&fifo, &value, 1))
		ks_assert(value == ++received);
}

KS_THREAD(producer, 0)
{
	for (int i = 0; i < 3; i++) {
		int value = sent + 1;

		sent += kfifo_in(&fifo, &value, 1);
	}
}

KS_THREAD(consumer, 1) { receive(); receive(); }

KS_FINALLY()
{
	receive();
	receive();
	ks_assert(received == sent);
}
