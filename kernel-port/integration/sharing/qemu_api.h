/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of QEMU's plugin interface that we call, at version 4. Debian ships no header. */
#ifndef QEMU_API_H
#define QEMU_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API_VERSION		4
#define NO_REGISTERS		0
#define LOADS_AND_STORES	3

struct block;
struct instruction;
struct physical;

/*
 * Not in the interface, but exported for QEMU's own modules. When CPUs take turns,
 * 10.0 gives a callback the number of the CPU that translated the code, not of this one.
 */
extern __thread const void *current_cpu;

extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin,
					   void (*call)(uint64_t plugin, struct block *block));
size_t qemu_plugin_tb_n_insns(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);

uint64_t qemu_plugin_insn_vaddr(const struct instruction *insn);
size_t qemu_plugin_insn_data(const struct instruction *insn, void *bytes, size_t room);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *insn,
					    void (*call)(unsigned int cpu, void *data), int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *insn,
				      void (*call)(unsigned int cpu, uint32_t access,
						   uint64_t address, void *data),
				      int flags, int kinds, void *data);

bool qemu_plugin_mem_is_store(uint32_t access);
struct physical *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct physical *physical);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct physical *physical);

#endif
