// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Uprobes and uretprobes on this program's own functions. Each starts with an
 * instruction that Linux cannot emulate, and so steps in an XOL slot.
 *
 * The probed work runs in a child, whose area is freed and counted when it ends.
 */

#include <limits.h>
#include <sys/mman.h>

#include "checks.h"

/* More than a CPU has slots on x86-64, so that there they must be evicted. */
#define ADDERS		40
#define ADDER_BYTES	16
#define ROUNDS		10
#define SLOTS_PER_CPU	8

#ifdef __x86_64__
#define SLOT_BYTES	128
#define ADD		"lea ks_k(%rdi), %rax; ret"
#define LOAD_AND_ADD	"mov (%rdi), %rax; add %rsi, %rax; ret"
#define TAIL_CALL	"mov %rdi, %rax; jmp *%rax"
#else
#define SLOT_BYTES	4
#define ADD		"add x0, x0, #ks_k; ret"
#define LOAD_AND_ADD	"ldr x0, [x0]; add x0, x0, x1; ret"
#define TAIL_CALL	"mov x16, x0; br x16"
#endif

#define TEXT_OF(number)	#number
#define TEXT(number)	TEXT_OF(number)

asm(".pushsection .text; .balign 16\n"
	"adders: .set ks_k, 0; .rept " TEXT(ADDERS) "\n"
	ADD "; .balign " TEXT(ADDER_BYTES) "; .set ks_k, ks_k + 1; .endr\n"
	"load_and_add: " LOAD_AND_ADD "\n"
	"tail_call: " TAIL_CALL "\n"
	".globl adders, load_and_add, tail_call; .popsection");

/* Adder k, at adders + k * ADDER_BYTES, returns its argument plus k. */
extern const char adders[], __executable_start[];
long load_and_add(const long *from, long addend);
long tail_call(long (*function)(void));

static struct tally entries, returns;
static int gate;
static const long *gated;
static long slots, crowd;

static void probe_at(const void *function)
{
	static char self[PATH_MAX];
	long offset = (const char *)function - __executable_start;

	must(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
	must(!put(TRACING "uprobe_events", "p:ks_checks/entry %s:%#lx", self, offset));
	must(!put(TRACING "uprobe_events", "r:ks_checks/return %s:%#lx", self, offset));
}

/* Runs @work in a child, with what was given to probe_at() probed, and checks the counts. */
static void run_probed(void (*work)(void), long entered, long returned)
{
	tally_open(&entries, "ks_checks/entry");
	tally_open(&returns, "ks_checks/return");
	in_child(work);
	expect(tally_sum(&entries), ==, entered);
	expect(tally_sum(&returns), ==, returned);
	await(counted("xol_freed"), ==, counted("xol_made"));
	note("%ld entries, %ld returns; %ld steps, %ld of them with no write; %ld waits", entered,
	     returned, counted("xol_acquires"), counted("xol_reuses"), counted("xol_waits"));
}

static void size_the_crowd(void)
{
	long page = sysconf(_SC_PAGESIZE), last_possible_cpu = 0, bytes;
	FILE *possible = fopen("/sys/devices/system/cpu/possible", "r");

	must(possible);
	while (fscanf(possible, "%ld%*c", &last_possible_cpu) == 1)
		;
	fclose(possible);
	/* The area is whole pages, and its first slot is the return trampoline's. */
	bytes = (1 + (last_possible_cpu + 1) * SLOTS_PER_CPU) * SLOT_BYTES;
	slots = (bytes + page - 1) / page * page / SLOT_BYTES - 1;
	note("%ld slots", slots);
	crowd = slots + 4 * cpus;
}

static void *add_all(void *number)
{
	for (long i = 0; i < ROUNDS * ADDERS; i++) {
		long k = (i / 2 + (long)number) % ADDERS;

		expect(((long (*)(long))(adders + k * ADDER_BYTES))(i), ==, i + k);
	}
	return NULL;
}

static void add_on_all_cpus(void)
{
	team_join(team_start(4 * cpus, add_all));
}

static void uprobes_on_many_instructions_each_run_their_own(void)
{
	long calls = 4 * cpus * ROUNDS * ADDERS;

	for (int k = 0; k < ADDERS; k++)
		probe_at(adders + k * ADDER_BYTES);
	run_probed(add_on_all_cpus, calls, calls);
	expect(counted("xol_acquires"), ==, calls);
	expect(counted("xol_reuses"), >, 0);
	expect(counted("xol_writes"), >=, ADDERS);
}

/* Where code may be run and not read, no page can be read. */
static void *step_and_read_the_area(void *unused)
{
	unsigned long start = 0, end = 0;
	int sink[2];
	char line[512];
	FILE *maps;

	expect(((long (*)(long))adders)(1), ==, 1);
	maps = fopen("/proc/self/maps", "r");
	must(maps && !pipe(sink));
	while (fgets(line, sizeof(line), maps) && !strstr(line, "[uprobes]"))
		;
	must(strstr(line, "[uprobes]") && sscanf(line, "%lx-%lx", &start, &end) == 2);
	for (unsigned long page = start; page < end; page += sysconf(_SC_PAGESIZE))
		expect(write(sink[1], (void *)page, 1), ==, write(sink[1], (void *)start, 1));
	return NULL;
}

static void read_from_the_first_cpu(void)
{
	team_join(team_start(1, step_and_read_the_area));
}

static void uprobe_pages_that_no_cpu_has_written_read_as_the_first_does(void)
{
	probe_at(adders);
	run_probed(read_from_the_first_cpu, 1, 1);
}

static long sleepers_at_gate(void)
{
	int sleepers;

	must(read(gate, &sleepers, sizeof(sleepers)) == sizeof(sleepers));
	return sleepers;
}

/* From now on a load from *gated sleeps. It gives 0 once the gate is open. */
static void shut_gate(void)
{
	gate = open("/dev/ks_gate", O_RDWR | O_CLOEXEC);
	must(gate >= 0 && write(gate, "1", 1) == 1);
	gated = mmap(NULL, 1, PROT_READ, MAP_SHARED, gate, 0);
	must(gated != MAP_FAILED);
}

static void *step_at_gate(void *number)
{
	expect(load_and_add(gated, (long)number), ==, (long)number);
	return NULL;
}

/* Returns once every slot is held in mid-step, and the rest of the crowd waits for one. */
static void await_the_jam(long earlier_waits)
{
	await(sleepers_at_gate(), ==, slots);
	await(counted("xol_waits") - earlier_waits, ==, crowd - slots);
	expect(counted("xol_acquires") - counted("xol_releases"), ==, slots);
}

static void jam_and_let_through(void)
{
	long waits = counted("xol_waits");
	struct team team;

	shut_gate();
	team = team_start(crowd, step_at_gate);
	await_the_jam(waits);
	must(write(gate, "0", 1) == 1);
	team_join(team);
}

static void uprobe_with_more_threads_than_slots_serves_them_all(void)
{
	size_the_crowd();
	probe_at(load_and_add);
	run_probed(jam_and_let_through, crowd, crowd);
	expect(counted("xol_acquires"), ==, crowd);
}

static int step_and_be_killed(void *unused)
{
	return load_and_add(gated, 1);
}

/* These share our memory, and so our slots, as threads do. Unlike threads, they die alone. */
static void jam_and_kill(void)
{
	const size_t stack = 4096;
	char *stacks = aligned_alloc(stack, crowd * stack);
	pid_t *victims = calloc(crowd, sizeof(*victims));
	long i;

	must(stacks && victims);
	shut_gate();
	for (i = 0; i < crowd; i++) {
		if (i == slots)
			await(sleepers_at_gate(), ==, slots);
		victims[i] = clone(step_and_be_killed, stacks + (i + 1) * stack,
				   CLONE_VM | CLONE_FILES | SIGCHLD, NULL);
		must(victims[i] > 0);
	}
	await_the_jam(0);
	/* The waiters first, which must die though no slot comes free. */
	while (i--) {
		must(!kill(victims[i], SIGKILL));
		if (i >= slots)
			reap(victims[i], SIGKILL);
	}
	for (i = 0; i < slots; i++)
		reap(victims[i], SIGKILL);
	/* Every slot is there to be held again. */
	jam_and_let_through();
}

static void uprobe_threads_killed_in_mid_step_give_their_slots_back(void)
{
	size_the_crowd();
	probe_at(load_and_add);
	run_probed(jam_and_kill, 2 * crowd, crowd);
	expect(counted("xol_acquires"), ==, slots + crowd);
}

static void load_some(void)
{
	for (long i = 0; i < ROUNDS; i++)
		expect(load_and_add(&i, 7), ==, i + 7);
}

int uprobe_after_exec(void)
{
	load_some();
	return 0;
}

static long exec_self(void)
{
	return execl("/proc/self/exe", "ks-checks", "--after-exec", NULL);
}

static void jam_and_exec(void)
{
	shut_gate();
	team_start(crowd, step_at_gate);
	await_the_jam(0);
	expect(exec_self(), ==, 0);
}

static void uprobe_exec_ends_threads_in_mid_step_and_starts_afresh(void)
{
	size_the_crowd();
	probe_at(load_and_add);
	run_probed(jam_and_exec, crowd + ROUNDS, ROUNDS);
}

static long fork_inside(void)
{
	return fork();
}

/* The child returns through a trampoline that its parent set, and then execs inside a probe. */
static void fork_and_exec(void)
{
	pid_t child = tail_call(fork_inside);

	load_some();
	if (!child)
		expect(tail_call(exec_self), ==, 0);
	reap(child, 0);
}

static void uretprobe_returns_twice_from_fork_and_never_from_exec(void)
{
	probe_at(load_and_add);
	probe_at(tail_call);
	run_probed(fork_and_exec, 2 + 3 * ROUNDS, 2 + 3 * ROUNDS);
	expect(counted("xol_acquires"), ==, 2 + 3 * ROUNDS);
	expect(counted("xol_made"), ==, 3);
}

/* With no memory for an area, Linux runs the hit again. */
static void uprobe_survives_each_failed_allocation(void)
{
	/* Past the first few sets, each allocation is like the last. */
	const int sweep = 16;
	long zero = 0;

	probe_at(load_and_add);
	tally_open(&entries, "ks_checks/entry");
	for (int nth = 1; nth <= sweep; nth++) {
		pid_t child = fork();

		if (!child) {
			fail_allocation(nth);
			expect(load_and_add(&zero, nth), ==, nth);
			_exit(0);
		}
		reap(child, 0);
	}
	note("%ld hits were run again", tally_sum(&entries) - sweep);
	/* The area, its allocator's state, and its VMA. */
	expect(tally_sum(&entries) - sweep, >=, 3);
	expect(counted("xol_acquires"), ==, sweep);
}

const struct check uprobe_checks[] = {
	CHECK(uprobes_on_many_instructions_each_run_their_own),
	CHECK(uprobe_pages_that_no_cpu_has_written_read_as_the_first_does),
	CHECK(uprobe_with_more_threads_than_slots_serves_them_all),
	CHECK(uprobe_threads_killed_in_mid_step_give_their_slots_back),
	CHECK(uprobe_exec_ends_threads_in_mid_step_and_starts_afresh),
	CHECK(uretprobe_returns_twice_from_fork_and_never_from_exec),
	CHECK(uprobe_survives_each_failed_allocation),
	{}
};
