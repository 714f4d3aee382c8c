/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A capture: a header, then records. docs/profiler.md describes it, and kslots-report reads it. */
#ifndef KS_PROFILER_FORMAT_H
#define KS_PROFILER_FORMAT_H

#include <linux/build_bug.h>
#include <linux/types.h>

/* The line end shows up a copy that was made as text. */
#define KS_CAPTURE_MAGIC	"kslots-profile\r\n"
#define KS_CAPTURE_VERSION	1

enum ks_probe_point {
	KS_PROBE_SWITCH,
	KS_PROBE_WAKEUP,
	KS_PROBE_WAKEUP_NEW,
	KS_PROBE_BALANCE,
	KS_NR_PROBES
};

enum ks_metric {
	KS_WAIT,
	KS_IDLE_BALANCE,
	KS_PERIODIC_BALANCE,
	KS_NR_METRICS
};

enum ks_kind {
	KS_START = 1,
	KS_END,
	KS_EXIT,
	KS_LOST,
	KS_FINISH,
};

/* A flag of the KS_FINISH record: a sched_ext scheduler ran a task. */
#define KS_SAW_SCHED_EXT	1

struct ks_capture_header {
	char magic[16];
	__le32 version;
	__le32 cpus;
	__le64 started;
	/* A bit for each enum ks_probe_point. */
	__le32 missing;
	/* 1 if an earlier reader took records, which this capture therefore lacks. */
	__le32 resumed;
	char release[64];
};

struct ks_capture_record {
	union {
		__le64 time;
		/* The same in the CPU's byte order, until it leaves the recorder. */
		u64 native_time;
	};
	u8 kind;
	u8 metric;
	__le16 cpu;
	__le32 pid;
	__le32 birth;
	union {
		__le32 turn;
		__le32 flags;
	};
	union {
		char name[16];
		struct {
			__le64 count;
			__le64 missed;
		};
	};
};

static_assert(sizeof(struct ks_capture_header) == 104);
static_assert(sizeof(struct ks_capture_record) == 40);

#endif
