/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* hooks.c writes a recording, stream.c makes a file of it, and control.c says when each may. */
#ifndef KS_PROFILER_H
#define KS_PROFILER_H

#include <kslots/recorder_file.h>

#include "format.h"

struct ks_recording {
	/* One each, so that a loss is known by its metric, and no metric crowds out another. */
	struct ks_recorder recorders[KS_NR_METRICS];
	u64 started;
	unsigned long missing;
	bool saw_sched_ext;
	/* These two are set when the hooks are detached. */
	u64 stopped;
	u64 missed;

	/* The rest is the reader's, away from what the hooks read. */
	struct ks_recorder_file stream ____cacheline_aligned;
	/* Some reader has been offered records. */
	bool drained;
	/* How many the present one has, and whether that is all. */
	u64 sent;
	bool finished;
};

/* There is one set of hooks: the caller serializes these two, and alternates them. */
int ks_hooks_attach(struct ks_recording *recording);
void ks_hooks_detach(struct ks_recording *recording);
const char *ks_probe_name(enum ks_probe_point point);

/* The recorders have been made. */
int ks_stream_init(struct ks_recording *recording);

#endif
