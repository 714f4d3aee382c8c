/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_RECORDER_FILE_H
#define _KSLOTS_RECORDER_FILE_H

#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "recorder.h"
#include "recorder_format.h"

/**
 * DOC: Recorder file
 *
 * A file with read() and poll() that streams recorders to user space, with their
 * losses. It may be open once at a time, and is then the recorders' only reader.
 *
 * A record leaves its recorder only when its last byte has been copied out. So a
 * short buffer, a signal or a bad address loses nothing, and a record that was
 * half read when the file closed is whole for the next to open it.
 */

/* The most recorders in one file. */
#define KS_RECORDER_FILE_MAX_RECORDERS	256U

/**
 * struct ks_recorder_file_options - how a file streams; zeroes are the defaults
 * @watermark: poll() and a blocking read wait until some buffer holds this much,
 *	as for ks_recorder_watch(). A read with O_NONBLOCK takes whatever there is.
 * @timeout: in jiffies, after which a blocking read takes less; or 0 for never
 * @until: if set, each recorder is merged by time, and a record that is later than
 *	what this returns is held back. See ks_recorder_drain_merged().
 * @time_offset: with @until, where in a record its time is
 * @format: the file's bytes, or NULL for &struct ks_recorder_frame
 * @context: passed to @format
 */
struct ks_recorder_file_options {
	size_t watermark;
	long timeout;
	u64 (*until)(void);
	size_t time_offset;
	const struct ks_recorder_format *format;
	void *context;
};

/* What a file keeps for each recorder. */
struct __ks_recorder_source {
	/* It is on the recorder's queue, and wakes the file's. */
	wait_queue_entry_t relay;
	/* Buffers take turns, as recorders do, so that a busy one starves no other. */
	unsigned int next_cpu;
};

/**
 * struct ks_recorder_file - recorders, as a stream of bytes
 *
 * Every field is private.
 */
struct ks_recorder_file {
	/* private: */
	struct ks_recorder *recorders;
	unsigned int count;
	struct ks_recorder_file_options options;
	wait_queue_head_t queue;
	struct __ks_recorder_source *sources;
	struct completion ended;
	/* Whether the last read left bytes, for those who do not take the lock. */
	bool has_bytes;

	/* Guards the rest, since threads may share the file. */
	struct mutex lock;
	/* The header, the trailer or one item; and how much of it has been copied out. */
	void *bytes;
	size_t length, sent;
	/* If not NULL, the item is still at the front of this recorder's buffer for held_cpu. */
	struct ks_recorder *held;
	unsigned int held_cpu;
	unsigned int next_recorder;
	bool is_open, is_finished;
};

#include "recorder_file_copy.h"

static inline int
__ks_recorder_file_relay(wait_queue_entry_t *relay, unsigned int mode, int flags, void *key)
{
	wake_up_all(&((struct ks_recorder_file *)relay->private)->queue);
	return 0;
}

/**
 * ks_recorder_file_init - prepare to stream recorders
 * @stream: the stream, which must not move afterwards
 * @recorders: an array of recorders of either kind, which must outlive it
 * @count: how many, usually 1
 * @options: copied; or NULL for the defaults
 * @gfp: how to allocate room for the longest record, as for kvmalloc()
 *
 * Context: Process context. It may sleep.
 * Return: 0; -EINVAL for a count of 0, a negative time-out or a time that is inside
 * no record; -E2BIG past KS_RECORDER_FILE_MAX_RECORDERS; -ENOMEM. After an error,
 * destroying @stream is harmless.
 */
static inline __must_check int
ks_recorder_file_init(struct ks_recorder_file *stream, struct ks_recorder *recorders,
		      unsigned int count, const struct ks_recorder_file_options *options, gfp_t gfp)
{
	struct ks_recorder_file_options *own = &stream->options;
	size_t longest = 0, length;
	unsigned int i;

	memset(stream, 0, sizeof(*stream));
	if (options)
		*own = *options;
	if (!count || own->timeout < 0)
		return -EINVAL;
	if (count > KS_RECORDER_FILE_MAX_RECORDERS)
		return -E2BIG;
	own->timeout = own->timeout ?: MAX_SCHEDULE_TIMEOUT;
	own->format = own->format ?: __ks_recorder_frames();
	for (i = 0; i < count; i++) {
		length = ks_recorder_max_length(&recorders[i]);
		if (own->until && size_add(own->time_offset, sizeof(u64)) > length)
			return -EINVAL;
		longest = max(longest, length);
	}

	length = count * sizeof(*stream->sources) + longest + KS_RECORDER_FORMAT_ROOM;
	stream->sources = kvzalloc_node(length, gfp, NUMA_NO_NODE);
	if (!stream->sources)
		return -ENOMEM;
	stream->bytes = stream->sources + count;
	stream->recorders = recorders;
	stream->count = count;
	mutex_init(&stream->lock);
	init_completion(&stream->ended);
	init_waitqueue_head(&stream->queue);
	for (i = 0; i < count; i++) {
		wait_queue_entry_t *relay = &stream->sources[i].relay;

		init_waitqueue_func_entry(relay, __ks_recorder_file_relay);
		relay->private = stream;
		add_wait_queue(ks_recorder_waitqueue(&recorders[i]), relay);
	}
	return 0;
}

/**
 * ks_recorder_file_destroy - free a stream, before its recorders
 * @stream: the stream. Its file must be closed for good, as it is once it has been
 *	removed in the exit of the module that owns it.
 *
 * Context: Process context.
 */
static inline void ks_recorder_file_destroy(struct ks_recorder_file *stream)
{
	unsigned int i;

	for (i = 0; i < stream->count; i++)
		remove_wait_queue(ks_recorder_waitqueue(&stream->recorders[i]),
				  &stream->sources[i].relay);
	kvfree(stream->sources);
	memset(stream, 0, sizeof(*stream));
}

/**
 * ks_recorder_file_end - say that no more will be written
 * @stream: the stream, whose writers have all finished
 *
 * Each reader, now or later, gets what is left and then the end of the file.
 *
 * Context: Any in which wake_up() may be called.
 */
static inline void ks_recorder_file_end(struct ks_recorder_file *stream)
{
	complete_all(&stream->ended);
	wake_up_all(&stream->queue);
}

/**
 * ks_recorder_file_open - open a stream, from a file's own open()
 * @stream: the stream
 * @inode: as passed to open()
 * @file: likewise. This sets its private_data.
 *
 * Context: Process context.
 * Return: 0; -EBUSY if it is open already; -ERESTARTSYS.
 */
static inline int
ks_recorder_file_open(struct ks_recorder_file *stream, struct inode *inode, struct file *file)
{
	const struct ks_recorder_format *format = stream->options.format;

	if (mutex_lock_interruptible(&stream->lock))
		return -ERESTARTSYS;
	if (stream->is_open) {
		mutex_unlock(&stream->lock);
		return -EBUSY;
	}
	stream->is_open = true;
	stream->is_finished = false;
	stream->held = NULL;
	stream->sent = 0;
	stream->length = 0;
	if (format->header)
		stream->length = format->header(stream->bytes, stream->options.context);
	stream->has_bytes = stream->length;
	mutex_unlock(&stream->lock);
	file->private_data = stream;
	return stream_open(inode, file);
}

/**
 * ks_recorder_file_release - a file's release()
 * @inode: as passed to release()
 * @file: from ks_recorder_file_open()
 *
 * Context: Process context.
 * Return: 0.
 */
static inline int ks_recorder_file_release(struct inode *inode, struct file *file)
{
	struct ks_recorder_file *stream = file->private_data;

	mutex_lock(&stream->lock);
	stream->is_open = false;
	mutex_unlock(&stream->lock);
	return 0;
}

/* Whether a read is due. If not, the queue is woken once one is. */
static inline bool __ks_recorder_file_watch(struct ks_recorder_file *stream)
{
	unsigned int i;

	if (READ_ONCE(stream->has_bytes) || completion_done(&stream->ended))
		return true;
	for (i = 0; i < stream->count; i++) {
		if (ks_recorder_watch(&stream->recorders[i], stream->options.watermark))
			return true;
	}
	return false;
}

static inline long __ks_recorder_file_wait(struct ks_recorder_file *stream)
{
	return wait_event_interruptible_timeout(stream->queue, __ks_recorder_file_watch(stream),
						stream->options.timeout);
}

/**
 * ks_recorder_file_read - a file's read()
 * @file: from ks_recorder_file_open()
 * @to: the user's buffer, of any size
 * @room: its size
 * @position: unused
 *
 * Context: Process context. It may sleep.
 * Return: how many bytes it copied; 0 at the end; -EAGAIN with O_NONBLOCK if there
 * are none; -ERESTARTSYS; -EFAULT; or if it merges, -ENOMEM. No error loses a byte.
 */
static inline ssize_t
ks_recorder_file_read(struct file *file, char __user *to, size_t room, loff_t *position)
{
	struct ks_recorder_file *stream = file->private_data;
	struct __ks_recorder_copy copy = { .stream = stream, .to = to, .room = room };
	bool may_sleep = !(file->f_flags & O_NONBLOCK);
	ssize_t result;

	if (!room)
		return 0;
	for (;;) {
		if (may_sleep && __ks_recorder_file_wait(stream) < 0)
			return -ERESTARTSYS;
		if (mutex_lock_interruptible(&stream->lock))
			return -ERESTARTSYS;
		result = __ks_recorder_copy_out(&copy);
		mutex_unlock(&stream->lock);
		if (result != -EAGAIN || !may_sleep)
			break;
		/* No write will come to say that a record is now old enough. */
		if (copy.was_early)
			schedule_timeout_interruptible(1);
		if (signal_pending(current))
			return -ERESTARTSYS;
	}
	/* An edge-triggered epoll will not poll again until it is woken. */
	if (__ks_recorder_file_watch(stream))
		wake_up_all(&stream->queue);
	return result;
}

/**
 * ks_recorder_file_poll - a file's poll()
 * @file: from ks_recorder_file_open()
 * @wait: as passed to poll()
 *
 * Context: Process context.
 * Return: EPOLLIN if a read is due, with EPOLLHUP after ks_recorder_file_end(). As
 * with a socket, a read may still find nothing, so open the file with O_NONBLOCK.
 */
static inline __poll_t ks_recorder_file_poll(struct file *file, poll_table *wait)
{
	struct ks_recorder_file *stream = file->private_data;

	poll_wait(file, &stream->queue, wait);
	if (completion_done(&stream->ended))
		return EPOLLIN | EPOLLRDNORM | EPOLLHUP;
	return __ks_recorder_file_watch(stream) ? EPOLLIN | EPOLLRDNORM : 0;
}

static inline int __ks_recorder_file_open_private(struct inode *inode, struct file *file)
{
	return ks_recorder_file_open(inode->i_private, inode, file);
}

/**
 * KS_DEFINE_RECORDER_FOPS - define the operations of a debugfs file
 * @name: their name. The file's data is its &struct ks_recorder_file.
 */
#define KS_DEFINE_RECORDER_FOPS(name)				\
	static const struct file_operations name = {		\
		.owner = THIS_MODULE,				\
		.open = __ks_recorder_file_open_private,	\
		.read = ks_recorder_file_read,			\
		.poll = ks_recorder_file_poll,			\
		.release = ks_recorder_file_release,		\
	}

#endif /* _KSLOTS_RECORDER_FILE_H */
