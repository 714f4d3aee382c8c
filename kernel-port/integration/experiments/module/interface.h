/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The requests that /dev/ks_experiments takes. Closing it undoes the set-up. */
#ifndef KS_EXPERIMENTS_INTERFACE_H
#define KS_EXPERIMENTS_INTERFACE_H

#include <linux/ioctl.h>
#include <linux/types.h>

/*
 * What the module calls, and the probes and tracers attach to. There are several alike,
 * since fprobe's hash has no seed: in one build, one address always has the same collisions.
 */
#define KS_HOT_FUNCTION "ks_hot_function_%u"
#define KS_HOT_FUNCTIONS 16
#define KS_MAX_DEPTH 64
#define KS_MAX_BATCH 4096
#define KS_MAX_FUNCTIONS 1000000

enum ks_subject {
	/* Calls of the hot function. */
	KS_UNTRACED,
	KS_KRETPROBE,
	KS_FTRACE_OPS,
	KS_FPROBE,
	KS_DISPATCHER,
	/* Context switches. */
	KS_UNRECORDED,
	KS_RING_BUFFER,
	KS_RECORDER,
	KS_SUBJECTS
};

struct ks_setup {
	__u32 subject;
	/* For a tracer: the ftrace addresses to attach to. */
	__u32 count;
	__u64 addresses;
	/* Which hot function to call. */
	__u32 hot;
};

struct ks_batch {
	/* In: the calls or round trips to make, and how deep each call recurses. */
	__u32 count;
	__u32 depth;
	/* Out: the events that reached their handler or buffer, and those that did not. */
	__u64 hits;
	__u64 misses;
};

/* Gives a kretprobe's maxactive, or else 0. EOPNOTSUPP if the kernel lacks the subject. */
#define KS_SET_UP	_IOW('k', 1, struct ks_setup)
/* The counts are right only if the caller is bound to a CPU, and alone there. */
#define KS_RUN		_IOWR('k', 2, struct ks_batch)

#endif
