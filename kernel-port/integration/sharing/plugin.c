// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A QEMU plugin that finds the cache lines which the kernel moves between CPUs.
 *
 * Each CPU has a cache of endless size. A line moves when a CPU touches it after
 * another has written it, or writes it after another has touched it. For each
 * measurement of ks-experiments, sharing.csv gets a row for each instruction
 * and each line that it touched, if that line moved more than once.
 *
 * It takes no locks, so QEMU must run the CPUs in turn, as it does with -icount.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../experiments/marks.h"
#include "qemu_api.h"

#define FORMAT_VERSION	1
#define LINE_BYTES	64
#define TABLE_BITS	22
#define TABLE_SIZE	(1UL << TABLE_BITS)

/* With a @pc of 0, a whole line. With another, that instruction's use of it. */
struct entry {
	uint64_t line, pc;
	uint64_t address;
	uint64_t holders;
	uint32_t accesses, writes, moves;
};

int qemu_plugin_version = API_VERSION;

static struct entry *table;
static unsigned long used, measurement;
static FILE *csv;

static _Noreturn void die(const char *why)
{
	fprintf(stderr, "sharing plugin: %s\n", why);
	_Exit(1);
}

static struct entry *find(uint64_t line, uint64_t pc)
{
	uint64_t at = (line ^ pc << 24) * 0x9e3779b97f4a7c15 >> (64 - TABLE_BITS);

	while (table[at].accesses && (table[at].line != line || table[at].pc != pc))
		at = (at + 1) % TABLE_SIZE;
	return &table[at];
}

static struct entry *touch(uint64_t line, uint64_t pc, uint64_t address, bool write)
{
	struct entry *entry = find(line, pc);

	if (!entry->accesses) {
		if (++used > TABLE_SIZE / 8 * 7)
			die("one measurement touched too many lines");
		*entry = (struct entry){ .line = line, .pc = pc, .address = address };
	}
	entry->accesses++;
	entry->writes += write;
	return entry;
}

static uint64_t bit_of_this_cpu(void)
{
	static const void *cpus[64];

	for (int i = 0; i < 64; i++) {
		cpus[i] = cpus[i] ?: current_cpu;
		if (cpus[i] == current_cpu)
			return 1ULL << i;
	}
	die("more than 64 CPUs");
}

static void on_access(unsigned int translator, uint32_t access, uint64_t address, void *pc)
{
	struct physical *physical = table ? qemu_plugin_get_hwaddr(access, address) : NULL;
	struct entry *line, *use;
	uint64_t own, number;
	bool write, moved;

	if (!physical || qemu_plugin_hwaddr_is_io(physical))
		return;
	own = bit_of_this_cpu();
	write = qemu_plugin_mem_is_store(access);
	number = qemu_plugin_hwaddr_phys_addr(physical) / LINE_BYTES;
	line = touch(number, 0, address, write);
	use = touch(number, (uintptr_t)pc, address, write);

	moved = write ? line->holders & ~own : line->writes && !(line->holders & own);
	line->holders = write ? own : line->holders | own;
	line->moves += moved;
	use->moves += moved;
}

static void begin(unsigned int cpu, void *unused)
{
	table = calloc(TABLE_SIZE, sizeof(*table));
	used = 0;
	if (!table)
		die("out of memory");
}

static void end(unsigned int cpu, void *unused)
{
	for (struct entry *use = table; table && use < table + TABLE_SIZE; use++) {
		struct entry *line = use->pc ? find(use->line, 0) : NULL;

		if (line && line->moves > 1)
			fprintf(csv, "%d,%lu,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%u,%u,%u,%u,%u\n",
				FORMAT_VERSION, measurement, use->pc, use->address, use->line,
				use->accesses, use->writes, use->moves, line->writes, line->moves);
	}
	if (fflush(csv))
		die("cannot write sharing.csv");
	free(table);
	table = NULL;
	measurement++;
}

static bool is_mark(const struct instruction *insn, uint64_t mark)
{
	uint64_t bytes = 0;

	qemu_plugin_insn_data(insn, &bytes, sizeof(bytes));
	return bytes == X86_64_MARK(mark) || bytes == ARM64_MARK(mark);
}

static void on_translation(uint64_t plugin, struct block *block)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct instruction *insn = qemu_plugin_tb_get_insn(block, i);
		uint64_t pc = qemu_plugin_insn_vaddr(insn);
		bool in_kernel = pc >> 63;

		if (in_kernel)
			qemu_plugin_register_vcpu_mem_cb(insn, on_access, NO_REGISTERS,
							 LOADS_AND_STORES, (void *)pc);
		else if (is_mark(insn, MARK_BEGIN))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, begin, NO_REGISTERS, NULL);
		else if (is_mark(insn, MARK_END))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, end, NO_REGISTERS, NULL);
	}
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv)
{
	csv = fopen("sharing.csv", "w");
	if (!csv)
		die("cannot make sharing.csv");
	fputs("version,measurement,pc,address,line,accesses,writes,moves,line_writes,line_moves\n",
	      csv);
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
	return 0;
}
