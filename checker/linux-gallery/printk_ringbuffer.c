// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A task and its NMI write to printk's ring buffer while another CPU reads it. */
#include "kernel/printk/printk_ringbuffer.c"
#include <kslots/check.h>

/* Four descriptors, and 64 bytes: the text of the third record overwrites that of the first. */
DEFINE_PRINTKRB(ring, 2, 4);

/* A reader copies a record while it may be overwritten, and then checks that it was not. */
KS_WAIVE("_ring_descs");
KS_WAIVE("_ring_infos");
KS_WAIVE("_ring_text");

static void write_record(char letter)
{
	struct prb_reserved_entry entry;
	struct printk_record record;

	prb_rec_init_wr(&record, 16);
	if (!prb_reserve(&entry, &ring, &record))
		return;
	memset(record.text_buf, letter, 16);
	record.info->text_len = 16;
	record.info->caller_id = letter;
	prb_final_commit(&entry);
}

static bool read_record(u64 sequence)
{
	struct printk_record record;
	struct printk_info info;
	char text[16];

	prb_rec_init_rd(&record, &info, text, sizeof(text));
	if (!prb_read_valid(&ring, sequence, &record))
		return false;
	ks_assert(info.text_len == 16 && text[0] == info.caller_id && text[15] == info.caller_id);
	return true;
}

KS_SETUP() { write_record('a'); }
KS_THREAD(task, 0) { write_record('b'); }
KS_NMI(watchdog, task) { write_record('c'); }
KS_THREAD(console, 1) { read_record(0); }
KS_FINALLY() { ks_assert(read_record(1)); }
