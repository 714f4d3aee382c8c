// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * In the guest: runs a command under the least sched_ext scheduler, which has a
 * name and no callbacks, and so takes every task with the default policy.
 */

#include <err.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's description of its own types. */
static union {
	struct btf_header header;
	char bytes[32 << 20];
} btf;

/* The arguments of the next bpf(). Every other byte must be 0. */
static union bpf_attr attr;

static int bpf(int command)
{
	int result = syscall(SYS_bpf, command, &attr, sizeof(attr));

	memset(&attr, 0, sizeof(attr));
	if (result < 0)
		err(1, "command %d", command);
	return result;
}

static const char *name_at(__u32 offset)
{
	return btf.bytes + btf.header.hdr_len + btf.header.str_off + offset;
}

/* How many words follow a type's own three. */
static size_t extra_words(const struct btf_type *type)
{
	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return 1;
	case BTF_KIND_ARRAY:
		return 3;
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return 2 * BTF_INFO_VLEN(type->info);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case BTF_KIND_ENUM64:
		return 3 * BTF_INFO_VLEN(type->info);
	default:
		return 0;
	}
}

static const struct btf_type *find_struct(const char *name, __u32 *id)
{
	const char *at = btf.bytes + btf.header.hdr_len + btf.header.type_off;
	const char *end = at + btf.header.type_len;

	for (*id = 1; at < end; ++*id) {
		const struct btf_type *type = (const void *)at;

		if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT &&
		    !strcmp(name_at(type->name_off), name))
			return type;
		at += sizeof(*type) + sizeof(__u32) * extra_words(type);
	}
	errx(1, "the kernel has no struct %s", name);
}

static size_t offset_in(const struct btf_type *type, const char *name)
{
	const struct btf_member *members = (const void *)(type + 1);

	for (int i = 0; i < BTF_INFO_VLEN(type->info); i++) {
		if (!strcmp(name_at(members[i].name_off), name))
			return BTF_MEMBER_BIT_OFFSET(members[i].offset) / 8;
	}
	errx(1, "struct %s has no %s", name_at(type->name_off), name);
}

/* A map must come with types of its own, though this one uses none. */
static int load_one_type(void)
{
	struct {
		struct btf_header header;
		struct btf_type pointer;
		char names[4];
	} own = {
		{ BTF_MAGIC, BTF_VERSION, 0, sizeof(own.header), 0, sizeof(own.pointer),
		  sizeof(own.pointer), sizeof(own.names) },
		{ .info = BTF_KIND_PTR << 24 },
	};

	attr.btf = (long)&own;
	attr.btf_size = sizeof(own);
	return bpf(BPF_BTF_LOAD);
}

int main(int argc, char **argv)
{
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");
	const struct btf_type *wrapper, *ops;
	__u32 id, key = 0;
	int map, status;
	char *value;

	if (!file || !fread(&btf, 1, sizeof(btf), file))
		err(1, "cannot read the kernel's types");
	ops = find_struct("sched_ext_ops", &id);
	wrapper = find_struct("bpf_struct_ops_sched_ext_ops", &id);
	value = calloc(1, wrapper->size);
	memcpy(value + offset_in(wrapper, "data") + offset_in(ops, "name"), "least", 5);
	attr.btf_fd = load_one_type();
	attr.map_type = BPF_MAP_TYPE_STRUCT_OPS;
	attr.key_size = sizeof(key);
	attr.value_size = wrapper->size;
	attr.max_entries = 1;
	attr.btf_vmlinux_value_type_id = id;
	map = bpf(BPF_MAP_CREATE);

	attr.map_fd = map;
	attr.key = (long)&key;
	attr.value = (long)value;
	bpf(BPF_MAP_UPDATE_ELEM);
	if (!fork()) {
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	wait(&status);
	attr.map_fd = map;
	attr.key = (long)&key;
	bpf(BPF_MAP_DELETE_ELEM);
	return !!status;
}
