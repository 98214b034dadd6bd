// SPDX-License-Identifier: MIT
/*
 * ptrace would stop a thread, and can make its system call fail with EINTR. Instead, /proc gives
 * the stack pointer and program counter of one that sleeps or is stopped, and a perf event copies
 * the registers and the stack of one that runs.
 */
#include "unwind.h"

#include <asm/perf_regs.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "host/proc.h"
#include "ibvtrace/schema.h"
#include "text/buf.h"

#define SAMPLED_STACK 32000
#define SAMPLE_BUFFER (64 * 1024UL)
#define SAMPLE_AFTER (100 * MICROSECOND)

/* Four registers are sampled. The last two are the stack pointer and the program counter. */
#ifdef __x86_64__
#define SAMPLED_REGISTERS                                                           \
	(1UL << PERF_REG_X86_BX | 1UL << PERF_REG_X86_BP | 1UL << PERF_REG_X86_SP | \
	 1UL << PERF_REG_X86_IP)
static const int dwarf_numbers[] = { 3, 6, 7 };
#else
#define SAMPLED_REGISTERS                                                                  \
	(1UL << PERF_REG_ARM64_X29 | 1UL << PERF_REG_ARM64_LR | 1UL << PERF_REG_ARM64_SP | \
	 1UL << PERF_REG_ARM64_PC)
static const int dwarf_numbers[] = { 29, 30, 31 };
#endif
enum {
	STACK_POINTER = 2,
	PROGRAM_COUNTER,
	REGISTERS
};

struct sample_record {
	struct perf_event_header header;
	uint64_t abi;
	uint64_t registers[REGISTERS];
	uint64_t size;
	uint8_t stack[SAMPLED_STACK];
	uint64_t copied;
};

struct cpu_sample {
	int fd;
	struct perf_event_mmap_page *page;
};

struct unwinder {
	pid_t pid;
	int memory;
	Dwfl *dwfl;

	/* The thread in hand. */
	const struct sample_record *sample;
	uint64_t registers[REGISTERS];
	uint64_t *frames;
	size_t count;
};

struct cpu_sample *cpu_sample_begin(pid_t tid)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = SAMPLE_AFTER,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.disabled = 1,
		.exclude_kernel = 1,
		.sample_regs_user = SAMPLED_REGISTERS,
		.sample_stack_user = SAMPLED_STACK,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return NULL;

	void *page = mmap(NULL, getpagesize() + SAMPLE_BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED,
			  fd, 0);

	if (page == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	/* The event turns itself off after one sample. */
	ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
	return duplicate(&(struct cpu_sample){ fd, page }, sizeof(struct cpu_sample));
}

void cpu_sample_free(struct cpu_sample *sample)
{
	if (!sample)
		return;
	munmap(sample->page, getpagesize() + SAMPLE_BUFFER);
	close(sample->fd);
	free(sample);
}

static const struct sample_record *record_of(const struct cpu_sample *sample)
{
	const struct sample_record *record =
		sample ? (const void *)((char *)sample->page + getpagesize()) : NULL;

	return record && __atomic_load_n(&sample->page->data_head, __ATOMIC_ACQUIRE) &&
			       record->header.type == PERF_RECORD_SAMPLE &&
			       record->header.size == sizeof(*record) ?
		       record :
		       NULL;
}

/* libdw's own function attaches with ptrace to read the vDSO. Ours is the same, from one kernel. */
static int find_file(Dwfl_Module *module, void **unwinder, const char *name, Dwarf_Addr base,
		     char **file_name, Elf **elf)
{
	struct buf path = { 0 };
	struct stat status;
	Dwarf_Addr end;

	dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
	if (!strncmp(name, "[vdso", strlen("[vdso")) && getauxval(AT_SYSINFO_EHDR))
		*elf = elf_memory((char *)getauxval(AT_SYSINFO_EHDR), end - base);
	buf_printf(&path, "/proc/%d/root%s", ((struct unwinder *)*unwinder)->pid, name);

	/* A device that the process has mapped must not be opened. */
	bool is_file = *name == '/' && !stat(buf_text(&path), &status) && S_ISREG(status.st_mode);
	int fd = is_file ? open(buf_text(&path), O_RDONLY | O_CLOEXEC) : -1;

	buf_free(&path);
	return fd;
}

static int find_no_debug_info(Dwfl_Module *module, void **unwinder, const char *name,
			      Dwarf_Addr base, const char *file_name, const char *link,
			      GElf_Word crc, char **found)
{
	return -1;
}

static int adopt_module(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			void *unwinder)
{
	*user = unwinder;
	return DWARF_CB_OK;
}

static pid_t no_next_thread(Dwfl *dwfl, void *unwinder, void **thread)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *unwinder, void **thread)
{
	*thread = unwinder;
	return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	const struct unwinder *unwinder = context;
	const struct sample_record *sample = unwinder->sample;
	uint64_t offset = address - unwinder->registers[STACK_POINTER];

	if (!sample)
		return pread(unwinder->memory, word, sizeof(*word), (off_t)address) ==
		       sizeof(*word);
	if (offset >= sample->copied || sample->copied - offset < sizeof(*word))
		return false;
	memcpy(word, sample->stack + offset, sizeof(*word));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct unwinder *unwinder = context;

	for (int i = unwinder->sample ? 0 : STACK_POINTER; i < PROGRAM_COUNTER; i++)
		dwfl_thread_state_registers(thread, dwarf_numbers[i], 1, &unwinder->registers[i]);
	dwfl_thread_state_register_pc(thread, unwinder->registers[PROGRAM_COUNTER]);
	return true;
}

struct unwinder *unwinder_new(pid_t pid)
{
	static const Dwfl_Callbacks files = { find_file, find_no_debug_info };
	static const Dwfl_Thread_Callbacks threads = { no_next_thread, get_thread, read_word,
						       set_registers };
	struct unwinder *unwinder = allocate(sizeof(*unwinder));

	unwinder->pid = pid;
	unwinder->memory = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
	unwinder->dwfl = dwfl_begin(&files);
	if (unwinder->dwfl && !dwfl_linux_proc_report(unwinder->dwfl, pid) &&
	    !dwfl_report_end(unwinder->dwfl, NULL, NULL) &&
	    !dwfl_getmodules(unwinder->dwfl, adopt_module, unwinder, 0) &&
	    dwfl_attach_state(unwinder->dwfl, NULL, pid, &threads, unwinder))
		return unwinder;
	unwinder_free(unwinder);
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	if (unwinder->memory >= 0)
		close(unwinder->memory);
	dwfl_end(unwinder->dwfl);
	free(unwinder);
}

struct python unwinder_python(const struct unwinder *unwinder)
{
	return python_find(unwinder->dwfl, unwinder->pid, unwinder->memory);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, NULL) || !dwfl_addrmodule(unwinder->dwfl, pc))
		return DWARF_CB_ABORT;
	/* Readers look up the byte before a return address, so the first is moved on by one. */
	unwinder->frames[unwinder->count] = pc + !unwinder->count;
	unwinder->count++;
	return unwinder->count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* The line is "running", or ends with the stack pointer and the program counter. */
static bool read_sleeping_registers(struct unwinder *unwinder, pid_t tid, char *line, size_t size)
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d/syscall", tid);
	proc_read(unwinder->pid, name, line, size);

	const char *last = strrchr(line, ' ');
	const char *before = last ? memrchr(line, ' ', last - line) : NULL;

	if (!before)
		return false;
	unwinder->registers[STACK_POINTER] = strtoull(before, NULL, 16);
	unwinder->registers[PROGRAM_COUNTER] = strtoull(last, NULL, 16);
	return true;
}

size_t unwind_thread(struct unwinder *unwinder, pid_t tid, const struct cpu_sample *sample,
		     uint64_t frames[MOST_FRAMES])
{
	char before[256];
	char after[256];

	unwinder->frames = frames;
	unwinder->count = 0;
	unwinder->sample = NULL;
	if (read_sleeping_registers(unwinder, tid, before, sizeof(before))) {
		dwfl_getthread_frames(unwinder->dwfl, tid, take_frame, unwinder);
		/* If it woke meanwhile, what was read may be a mixture. */
		if (read_sleeping_registers(unwinder, tid, after, sizeof(after)) &&
		    !strcmp(before, after))
			return unwinder->count;
		unwinder->count = 0;
	}
	unwinder->sample = record_of(sample);
	if (unwinder->sample) {
		memcpy(unwinder->registers, unwinder->sample->registers,
		       sizeof(unwinder->registers));
		dwfl_getthread_frames(unwinder->dwfl, tid, take_frame, unwinder);
	}
	return unwinder->count;
}

struct record *unwinder_module(struct unwinder *unwinder, uint64_t address,
			       union record_buffer *buffer)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);
	module_event *event = record_init(buffer, EVENT_module, PHASE_ONCE);
	const unsigned char *id;
	struct buf text = { 0 };
	GElf_Addr place;

	if (!module || !dwfl_module_getelf(module, &event->bias))
		return NULL;

	const char *path =
		dwfl_module_info(module, NULL, &event->start, &event->end, NULL, NULL, NULL, NULL);
	int length = dwfl_module_build_id(module, &id, &place);

	if (length > 0 && 2UL * length <= sizeof(event->build_id)) {
		buf_hex_bytes(&text, id, length);
		memcpy(event->build_id, text.data, text.length);
	}
	buf_free(&text);
	record_set_tail(buffer, path, strlen(path));
	return &event->head;
}
