// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The recorder's file, read into a page of the process that loads the module. */

#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/mman.h>

#include <kslots/recorder_file.h>

#include "suite.h"

#define HEADER	sizeof(struct ks_recorder_file_header)
#define FRAME	sizeof(struct ks_recorder_frame)
/* Each buffer holds this many records of up to 24 bytes. */
#define CAPACITY 4

static const char text[] = "abcdefghijklmnopqrstuvwx";

struct fixture {
	struct ks_test *t;
	struct ks_recorder recorders[2];
	struct ks_recorder_file stream;
	struct file file;
	/* The page after it cannot be written. */
	char __user *page;
	/* What has been read, and how far it has been checked. */
	u8 bytes[1024] __aligned(8);
	size_t length, checked;
	struct delayed_work work;
	poll_table table;
	wait_queue_head_t *queue;
	wait_queue_entry_t waiter;
};

static void reopen(struct fixture *f)
{
	if (f->file.private_data)
		ks_recorder_file_release(NULL, &f->file);
	KS_EXPECT_EQ(f->t, ks_recorder_file_open(&f->stream, NULL, &f->file), 0);
	f->length = 0;
	f->checked = HEADER;
}

static void run(struct ks_test *t, enum ks_recorder_mode mode,
		const struct ks_recorder_file_options *options, void (*body)(struct fixture *f))
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS, err = 0, i;
	struct fixture *f = kvzalloc(sizeof(*f), GFP_KERNEL);
	unsigned long page;

	if (!KS_EXPECT(t, f))
		return;
	page = vm_mmap(NULL, 0, 2 * PAGE_SIZE, PROT_READ, flags, 0);
	if (!IS_ERR_VALUE(page))
		page = vm_mmap(NULL, page, PAGE_SIZE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, 0);
	f->t = t;
	f->page = (char __user *)page;
	f->file.f_flags = O_NONBLOCK;
	for (i = 0; i < ARRAY_SIZE(f->recorders) && !err; i++)
		err = ks_recorder_init_bytes(&f->recorders[i], 32 * CAPACITY, mode, GFP_KERNEL);
	err = err ?: ks_recorder_file_init(&f->stream, f->recorders, i, options, GFP_KERNEL);
	if (KS_EXPECT(t, !IS_ERR_VALUE(page)) && KS_EXPECT_EQ(t, err, 0)) {
		reopen(f);
		/* Or a CPU that is going waits for the body, which waits for that CPU's timer. */
		cpu_hotplug_disable();
		migrate_disable();
		body(f);
		migrate_enable();
		cpu_hotplug_enable();
	}
	if (!IS_ERR_VALUE(page))
		vm_munmap(page, 2 * PAGE_SIZE);
	ks_recorder_file_destroy(&f->stream);
	for (i = 0; i < ARRAY_SIZE(f->recorders); i++)
		ks_recorder_destroy(&f->recorders[i]);
	kvfree(f);
}

static void write_text(struct fixture *f, unsigned int recorder, size_t length)
{
	ks_recorder_write_parts(&f->recorders[recorder], NULL, 0, text, length);
}

/* Reads to @offset in the page, and keeps what came. */
static ssize_t read_at(struct fixture *f, size_t offset, size_t room)
{
	ssize_t got = ks_recorder_file_read(&f->file, f->page + offset, room, NULL);

	if (got <= 0)
		return got;
	if (!KS_EXPECT(f->t, got <= min(room, sizeof(f->bytes) - f->length)) ||
	    !KS_EXPECT(f->t, !copy_from_user(f->bytes + f->length, f->page + offset, got)))
		return -EIO;
	f->length += got;
	return got;
}

/* Returns what the last read did. */
static ssize_t read_all(struct fixture *f, size_t room)
{
	ssize_t got;

	do
		got = read_at(f, 0, room);
	while (got > 0);
	return got;
}

/* The next frame that was read has these losses, and @length of the text; or with -1 no record. */
static void expect_frame(struct fixture *f, unsigned int recorder, u64 lost, int length)
{
	struct ks_recorder_frame frame = {
		.lost = lost,
		.length = max(length, 0),
		.cpu = smp_processor_id(),
		.recorder = recorder,
		.has_record = length >= 0,
	};
	u8 expected[FRAME + sizeof(text)] = {};
	size_t size = FRAME + ALIGN(frame.length, 8);

	memcpy(expected, &frame, FRAME);
	memcpy(expected + FRAME, text, frame.length);
	if (KS_EXPECT(f->t, f->checked + size <= f->length))
		KS_EXPECT(f->t, !memcmp(f->bytes + f->checked, expected, size));
	f->checked += size;
}

static void read_in_pieces(struct fixture *f)
{
	static const int lengths[CAPACITY] = { 0, 5, 24, 8 };
	size_t room;
	int i;

	for (room = 1; room <= 160 && !f->t->failures; room++) {
		reopen(f);
		for (i = 0; i < CAPACITY + 2; i++)
			write_text(f, 1, lengths[i % CAPACITY]);
		KS_EXPECT_EQ(f->t, read_all(f, room), -EAGAIN);
		KS_EXPECT(f->t, !memcmp(f->bytes, KS_RECORDER_FILE_MAGIC, 8));
		for (i = 0; i < CAPACITY; i++)
			expect_frame(f, 1, 0, lengths[i]);
		expect_frame(f, 1, 2, -1);
		KS_EXPECT_EQ(f->t, f->checked, f->length);
	}
}

void a_file_gives_the_same_bytes_to_reads_of_any_size(struct ks_test *t)
{
	run(t, KS_RECORDER_DROP_NEWEST, NULL, read_in_pieces);
}

static void fault_and_close(struct fixture *f)
{
	KS_EXPECT_EQ(f->t, ks_recorder_file_open(&f->stream, NULL, &f->file), -EBUSY);
	write_text(f, 0, 20);
	write_text(f, 0, 3);
	KS_EXPECT_EQ(f->t, read_at(f, 0, HEADER + FRAME + 2), HEADER + FRAME + 2);
	reopen(f);
	KS_EXPECT_EQ(f->t, read_at(f, PAGE_SIZE, 100), -EFAULT);
	/* The page ends inside the first record. */
	KS_EXPECT(f->t, read_at(f, PAGE_SIZE - HEADER - FRAME - 9, 100) >= (ssize_t)HEADER);
	KS_EXPECT_EQ(f->t, read_at(f, PAGE_SIZE, 100), -EFAULT);
	ks_recorder_file_end(&f->stream);
	KS_EXPECT_EQ(f->t, read_all(f, 100), 0);
	expect_frame(f, 0, 0, 20);
	expect_frame(f, 0, 0, 3);
	KS_EXPECT_EQ(f->t, f->checked, f->length);
}

static u64 for_ever(void)
{
	return U64_MAX;
}

void a_bad_address_or_a_close_loses_nothing(struct ks_test *t)
{
	static const struct ks_recorder_file_options merged = { .until = for_ever };

	run(t, KS_RECORDER_DROP_NEWEST, NULL, fault_and_close);
	run(t, KS_RECORDER_OVERWRITE_OLDEST, NULL, fault_and_close);
	run(t, KS_RECORDER_DROP_NEWEST, &merged, fault_and_close);
	run(t, KS_RECORDER_OVERWRITE_OLDEST, &merged, fault_and_close);
}

/* As epoll does, it stays on the queue. */
static void join_queue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct fixture *f = container_of(table, struct fixture, table);

	init_waitqueue_func_entry(&f->waiter, woken_wake_function);
	f->waiter.private = current;
	f->queue = queue;
	add_wait_queue(queue, &f->waiter);
}

static unsigned int poll_now(struct fixture *f)
{
	return (__force unsigned int)(ks_recorder_file_poll(&f->file, NULL) & (EPOLLIN | EPOLLHUP));
}

/* Runs until no wake-up is on its way, and forgets those that have come. */
static void settle(struct fixture *f)
{
	while (wait_woken(&f->waiter, TASK_UNINTERRUPTIBLE, HZ / 10))
		;
}

static void poll_edges(struct fixture *f)
{
	init_poll_funcptr(&f->table, join_queue);
	KS_EXPECT(f->t, ks_recorder_file_poll(&f->file, &f->table) & EPOLLIN);
	if (!KS_EXPECT(f->t, f->queue))
		return;
	/* No poll follows this read, so it must ask for the wake-up itself. */
	KS_EXPECT_EQ(f->t, read_all(f, 100), -EAGAIN);
	settle(f);
	write_text(f, 1, 1);
	write_text(f, 1, 2);
	KS_EXPECT(f->t, wait_woken(&f->waiter, TASK_UNINTERRUPTIBLE, 20 * HZ));
	KS_EXPECT(f->t, poll_now(f));

	KS_EXPECT_EQ(f->t, read_all(f, 100), -EAGAIN);
	write_text(f, 0, 1);
	KS_EXPECT(f->t, !poll_now(f));
	KS_EXPECT_EQ(f->t, read_at(f, 0, 100), FRAME + 8);
	settle(f);
	ks_recorder_file_end(&f->stream);
	KS_EXPECT(f->t, wait_woken(&f->waiter, TASK_UNINTERRUPTIBLE, 20 * HZ));
	KS_EXPECT_EQ(f->t, poll_now(f), (__force unsigned int)(EPOLLIN | EPOLLHUP));
	remove_wait_queue(f->queue, &f->waiter);
}

void a_file_wakes_its_poller_at_the_watermark(struct ks_test *t)
{
	static const struct ks_recorder_file_options two = { .watermark = 64 };

	run(t, KS_RECORDER_DROP_NEWEST, &two, poll_edges);
}

static void write_late(struct work_struct *work)
{
	write_text(container_of(work, struct fixture, work.work), 1, 8);
}

static void end_late(struct work_struct *work)
{
	ks_recorder_file_end(&container_of(work, struct fixture, work.work)->stream);
}

/* A read, which only @event can end. */
static ssize_t read_until(struct fixture *f, work_func_t event)
{
	ssize_t got;

	INIT_DELAYED_WORK(&f->work, event);
	schedule_delayed_work(&f->work, HZ / 20);
	got = read_at(f, 0, 100);
	flush_delayed_work(&f->work);
	return got;
}

static void block(struct fixture *f)
{
	f->file.f_flags = 0;
	KS_EXPECT_EQ(f->t, read_at(f, 0, 100), HEADER);
	KS_EXPECT_EQ(f->t, read_until(f, write_late), FRAME + 8);

	/* As a signal would, but with none to deliver afterwards. */
	set_thread_flag(TIF_SIGPENDING);
	KS_EXPECT_EQ(f->t, read_at(f, 0, 100), -ERESTARTSYS);
	spin_lock_irq(&unrcu_pointer(current->sighand)->siglock);
	recalc_sigpending();
	spin_unlock_irq(&unrcu_pointer(current->sighand)->siglock);

	KS_EXPECT_EQ(f->t, read_until(f, end_late), 0);
}

void a_blocking_read_ends_for_records_time_signals_and_the_end(struct ks_test *t)
{
	static const struct ks_recorder_file_options timed = { .watermark = 128, .timeout = 2 };

	run(t, KS_RECORDER_DROP_NEWEST, NULL, block);
	run(t, KS_RECORDER_DROP_NEWEST, &timed, block);
}

static void take_turns(struct fixture *f)
{
	int i;

	for (i = 0; i < CAPACITY; i++) {
		write_text(f, 0, 8);
		write_text(f, 1, 8);
	}
	for (i = 0; i < 4; i++)
		read_at(f, 0, (i ? 0 : HEADER - 1) + FRAME + 8);
	for (i = 0; i < 3; i++)
		expect_frame(f, i % 2, 0, 8);
}

void a_busy_recorder_starves_no_other_in_its_file(struct ks_test *t)
{
	run(t, KS_RECORDER_DROP_NEWEST, NULL, take_turns);
}
