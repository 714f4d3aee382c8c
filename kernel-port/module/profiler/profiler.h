/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* hooks.c writes a recording, stream.c reads it, and control.c says when each may. */
#ifndef KS_PROFILER_H
#define KS_PROFILER_H

#include <kslots/recorder.h>

#include "format.h"

struct ks_recording {
	/* One each, so that a loss is known by its metric, and no metric crowds out another. */
	struct ks_recorder recorders[KS_NR_METRICS];
	u64 started;
	unsigned long missing;
	/* These two are set when the hooks are detached. */
	u64 stopped;
	u64 missed;
	/* A reader has taken records, whether or not it passed them on. */
	bool drained;
};

/* There is one set of hooks: the caller serializes these two, and alternates them. */
int ks_hooks_attach(struct ks_recording *recording);
void ks_hooks_detach(struct ks_recording *recording);
const char *ks_probe_name(enum ks_probe_point point);

/* A recording on its way to becoming a file. */
struct ks_stream {
	struct ks_recording *recording;
	u64 records;
	enum ks_metric next_metric;
	/* The last fill took all that was ready. */
	bool caught_up;
	/* The last fill ended the capture. */
	bool finished;
	size_t length;
	char bytes[60000];
};

/* Each of these replaces the stream's bytes with the next ones, if there are any. */
void ks_stream_begin(struct ks_stream *stream, struct ks_recording *recording);
int ks_stream_fill(struct ks_stream *stream, bool stopped);

#endif
