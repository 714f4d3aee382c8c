// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An area that really runs. A module cannot allocate executable memory, since
 * neither execmem_alloc() nor set_memory_x() is exported. So the area is a few
 * spare bytes of this module's own text, written through a second mapping that
 * lasts for one test.
 */

#include <linux/cacheflush.h>
#include <linux/mm.h>
#include <linux/stringify.h>
#include <linux/vmalloc.h>

#include "suite.h"

#if defined(CONFIG_X86_64) || defined(CONFIG_ARM64)

#define SPARE_SIZE 256
static_assert(KS_CODE_SLOT_SIZE * KS_CODE_MAX_SLOTS == SPARE_SIZE);

#ifdef CONFIG_X86_64
#include <asm/sync_core.h>

/* objtool wants a function, with a landing pad and an end. */
#define SPARE_BYTES "endbr64; ud2; .fill " __stringify(SPARE_SIZE) " - 6, 1, 0xcc"

static void serialize_cpu(void *unused)
{
	sync_core();
}

static void flush(unsigned long start, unsigned long end)
{
	on_each_cpu(serialize_cpu, NULL, 1);
}

/* Makes a function that returns @value, and returns its length. */
size_t ks_code_constant(u8 code[KS_CODE_SLOT_SIZE], u16 value)
{
	/* endbr64; mov $value, %eax; ret; int3 */
	const u8 bytes[] = { 0xf3, 0x0f, 0x1e, 0xfa, 0xb8, value, value >> 8, 0, 0, 0xc3, 0xcc };

	memcpy(code, bytes, sizeof(bytes));
	return sizeof(bytes);
}
#else
#define SPARE_BYTES ".fill " __stringify(SPARE_SIZE) ", 1, 0"

static void flush(unsigned long start, unsigned long end)
{
	flush_icache_range(start, end);
}

size_t ks_code_constant(u8 code[KS_CODE_SLOT_SIZE], u16 value)
{
	/* bti c; mov w0, #value; ret */
	const __le32 words[] = {
		cpu_to_le32(0xd503245f), cpu_to_le32(0x52800000 | value << 5),
		cpu_to_le32(0xd65f03c0),
	};

	memcpy(code, words, sizeof(words));
	return sizeof(words);
}
#endif

/* Aligned to its size, so that it lies within one page. */
asm(".pushsection .text.ks_code_spare, \"ax\"; .balign " __stringify(SPARE_SIZE) ";"
	".type ks_code_spare, %function; ks_code_spare: " SPARE_BYTES ";"
	".size ks_code_spare, . - ks_code_spare; .popsection");

static unsigned long spare(void)
{
	unsigned long address;

#ifdef CONFIG_X86_64
	asm("lea ks_code_spare(%%rip), %0" : "=r" (address));
#else
	asm("adr %0, ks_code_spare" : "=r" (address));
#endif
	return address;
}

static int write_code(void *alias, unsigned long address, const void *insn, size_t len)
{
	memcpy(alias + offset_in_page(address), insn, len);
	flush(address, address + len);
	return 0;
}

/* Describes an area of this many slots. Only one may be open, and only tasks may write to it. */
int ks_code_open(struct ks_xol_area *area, u32 slots)
{
	struct page *page = vmalloc_to_page((void *)spare());

	*area = (struct ks_xol_area){
		.base = spare(),
		.size = min_t(u32, slots, KS_CODE_MAX_SLOTS) * KS_CODE_SLOT_SIZE,
		.slot_size = KS_CODE_SLOT_SIZE,
		.write = write_code,
		.context = vmap(&page, 1, VM_MAP, PAGE_KERNEL),
	};
	return area->context ? 0 : -ENOMEM;
}

#else

int ks_code_open(struct ks_xol_area *area, u32 slots)
{
	return -EOPNOTSUPP;
}

size_t ks_code_constant(u8 code[KS_CODE_SLOT_SIZE], u16 value)
{
	return 0;
}

#endif

void ks_code_close(struct ks_xol_area *area)
{
	vunmap(area->context);
}

noinline __nocfi u32 ks_code_run(unsigned long address)
{
	return ((u32 (*)(void))address)();
}
