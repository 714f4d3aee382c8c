// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Passes the shim's calls and the compiler's instrumentation on to the checker. */
#define _GNU_SOURCE
#define SHIM_RUNTIME
#include <link.h>
#include <string.h>

#include <shim/base.h>
#include <shim/backend.h>

struct shim_host {
	u64 (*atomic)(struct shim_site site, enum shim_op op, uintptr_t address, size_t size,
		      u64 operand, u64 new, size_t order);
	uintptr_t (*service)(struct shim_site site, enum shim_service service, uintptr_t a,
			     uintptr_t b, uintptr_t c);
	void (*plain)(void *code, const void *address, size_t len, bool write);
	void (*branch)(void *code, int depth);
};

/* The checker sets it after loading the library. */
const struct shim_host *shim_host;

u64 shim_atomic(const char *file, u32 len, u32 line, enum shim_op op, uintptr_t address,
		size_t size, u64 operand, u64 new, size_t order)
{
	struct shim_site site = { file, len, line };

	return shim_host->atomic(site, op, address, size, operand, new, order);
}

uintptr_t shim_service(const char *file, u32 len, u32 line, enum shim_service service,
		       uintptr_t a, uintptr_t b, uintptr_t c)
{
	struct shim_site site = { file, len, line };

	return shim_host->service(site, service, a, b, c);
}

#define WORD			sizeof(u64)
#define ANNOUNCE(use, p, size)	shim_service(file, len, line, use, (uintptr_t)(p), size, 0)

void *shim_move_bytes(const char *file, u32 len, u32 line, void *to, const void *from, size_t size)
{
	size_t done, part, at;
	u64 word;

	for (done = 0; done < size; done += part) {
		part = min(size - done, WORD);
		at = (size_t)(to - from) < size ? size - done - part : done;
		ANNOUNCE(SHIM_READ, from + at, part);
		memcpy(&word, from + at, part);
		ANNOUNCE(SHIM_WRITE, to + at, part);
		memcpy(to + at, &word, part);
	}
	return to;
}

int shim_compare_bytes(const char *file, u32 len, u32 line, const void *a, const void *b,
		       size_t size)
{
	size_t done, part;
	int order = 0;

	for (done = 0; done < size && !order; done += part) {
		part = min(size - done, WORD);
		ANNOUNCE(SHIM_READ, a + done, part);
		ANNOUNCE(SHIM_READ, b + done, part);
		order = memcmp(a + done, b + done, part);
	}
	return order;
}

void *shim_set_bytes(const char *file, u32 len, u32 line, void *to, int byte, size_t size)
{
	size_t done, part;

	for (done = 0; done < size; done += part) {
		part = min(size - done, WORD);
		ANNOUNCE(SHIM_WRITE, to + done, part);
		memset(to + done, byte, part);
	}
	return to;
}

/* Constructors run before there is a host to tell. */
#define TELL(hook, ...) \
	(shim_host ? (hook)(__builtin_return_address(0), __VA_ARGS__) : (void)0)

#define ACCESS_HOOKS(prefix, size)								\
	void __tsan_##prefix##read##size(void *p) { TELL(shim_host->plain, p, size, false); }	\
	void __tsan_##prefix##write##size(void *p) { TELL(shim_host->plain, p, size, true); }

ACCESS_HOOKS(, 1)
ACCESS_HOOKS(, 2)
ACCESS_HOOKS(, 4)
ACCESS_HOOKS(, 8)
ACCESS_HOOKS(, 16)
ACCESS_HOOKS(unaligned_, 2)
ACCESS_HOOKS(unaligned_, 4)
ACCESS_HOOKS(unaligned_, 8)
ACCESS_HOOKS(unaligned_, 16)

void __tsan_read_range(void *p, size_t len)
{
	TELL(shim_host->plain, p, len, false);
}

void __tsan_write_range(void *p, size_t len)
{
	TELL(shim_host->plain, p, len, true);
}

void *__tsan_memmove(void *to, const void *from, size_t len)
{
	TELL(shim_host->plain, from, len, false);
	TELL(shim_host->plain, to, len, true);
	return memmove(to, from, len);
}

void *__tsan_memcpy(void *to, const void *from, size_t len)
	__attribute__((__alias__("__tsan_memmove")));

void *__tsan_memset(void *to, int byte, size_t len)
{
	TELL(shim_host->plain, to, len, true);
	return memset(to, byte, len);
}

void __tsan_init(void)
{
}

void __tsan_func_entry(void *caller)
{
	TELL(shim_host->branch, 1);
}

void __tsan_func_exit(void)
{
	TELL(shim_host->branch, -1);
}

void __sanitizer_cov_trace_pc(void)
{
	TELL(shim_host->branch, 0);
}

void shim_turn(void)
{
	TELL(shim_host->branch, 0);
}

/* Where the library lies. Each pair is a start and an end. */
struct shim_layout {
	uintptr_t base, end;
	uintptr_t data[2], per_cpu[2], declarations[2];
};

#define SECTION_BOUNDS(name) \
	extern char __start_##name[] __attribute__((__weak__, __visibility__("hidden"))), \
		    __stop_##name[] __attribute__((__weak__, __visibility__("hidden")))

SECTION_BOUNDS(shim_per_cpu);
SECTION_BOUNDS(shim_declarations);

/* The writable data is what follows the part that is read-only after relocation. */
static int find_self(struct dl_phdr_info *object, size_t size, void *result)
{
	struct shim_layout *layout = result;
	uintptr_t end = 0, constant_end = 0, writable = 0;
	int i;

	for (i = 0; i < object->dlpi_phnum; i++) {
		typeof(object->dlpi_phdr) segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO)
			constant_end = start + segment->p_memsz;
		if (segment->p_type == PT_LOAD) {
			writable = start;
			end = start + segment->p_memsz;
		}
	}
	if ((uintptr_t)&shim_host < writable || (uintptr_t)&shim_host >= end)
		return 0;
	layout->base = object->dlpi_addr;
	layout->end = end;
	layout->data[0] = writable > constant_end ? writable : constant_end;
	layout->data[1] = end;
	return 1;
}

struct shim_layout shim_layout(void)
{
	struct shim_layout layout = {
		.per_cpu = { (uintptr_t)__start_shim_per_cpu, (uintptr_t)__stop_shim_per_cpu },
		.declarations = { (uintptr_t)__start_shim_declarations,
				  (uintptr_t)__stop_shim_declarations },
	};

	dl_iterate_phdr(find_self, &layout);
	return layout;
}
