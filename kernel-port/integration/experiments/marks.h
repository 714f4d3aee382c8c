/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Instructions that do nothing, by which QEMU's plugin sees a measurement begin and end. */
#ifndef MARKS_H
#define MARKS_H

#define MARK_BEGIN	0x6b62
#define MARK_END	0x6b65

/* As little-endian words: a long NOP with the mark in its displacement, and MOVZ to XZR. */
#define X86_64_MARK(mark)	(0x00841f0fULL | (0x6b730000ULL | (mark)) << 32)
#define ARM64_MARK(mark)	(0xd280001fULL | (mark) << 5)

#ifdef __x86_64__
#define emit_mark(mark)	asm volatile(".long 0x00841f0f, 0x6b730000 | %c0" : : "i" (mark))
#else
#define emit_mark(mark)	asm volatile(".inst %c0" : : "i" (ARM64_MARK(mark)))
#endif

#endif
