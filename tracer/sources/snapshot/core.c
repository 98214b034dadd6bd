// SPDX-License-Identifier: MIT
/* Finding the segment in a core file, as the kernel or gcore writes one. */
#include <errno.h>
#include <gelf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

#include "replay.h"
#include "snapshot.h"

#define MOST_NOTES (64 << 20)

struct core {
	const char *path;
	int fd;
	Elf *elf;
	uint64_t size;
	size_t program_headers;
	uint64_t full_size; /* by its headers */

	bool has_status;
	int signal;
	uint32_t thread;
	bool maps_segment;
};

bool core_has_magic(const uint8_t start[4])
{
	return !memcmp(start, ELFMAG, SELFMAG);
}

/* The first status is that of the thread that took the signal. */
static void read_note(struct core *core, const GElf_Nhdr *note, const char *description)
{
	static const char name[] = "/memfd:" SEGMENT_NAME " ";
	struct elf_prstatus status;

	if (note->n_type == NT_FILE && memmem(description, note->n_descsz, name, strlen(name)))
		core->maps_segment = true;
	if (note->n_type != NT_PRSTATUS || core->has_status ||
	    note->n_descsz < offsetof(struct elf_prstatus, pr_ppid))
		return;
	memcpy(&status, description, offsetof(struct elf_prstatus, pr_ppid));
	core->has_status = true;
	core->signal = status.pr_cursig;
	core->thread = status.pr_pid;
}

static void read_notes(struct core *core, const GElf_Phdr *part)
{
	if (part->p_filesz > MOST_NOTES || part->p_offset > core->size)
		return;

	Elf_Data *notes = elf_getdata_rawchunk(core->elf, (int64_t)part->p_offset, part->p_filesz,
					       ELF_T_NHDR);
	size_t name;
	size_t description;
	GElf_Nhdr note;

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &description));)
		read_note(core, &note, (const char *)notes->d_buf + description);
}

static void survey(struct core *core)
{
	bool seen_notes = false;
	GElf_Phdr part;

	for (size_t i = 0; i < core->program_headers; i++) {
		if (!gelf_getphdr(core->elf, (int)i, &part)) {
			core->program_headers = i;
			break;
		}
		if (part.p_filesz && part.p_offset + part.p_filesz > core->full_size)
			core->full_size = part.p_offset + part.p_filesz;
		if (part.p_type == PT_NOTE && !seen_notes)
			read_notes(core, &part);
		seen_notes |= part.p_type == PT_NOTE;
	}
}

static size_t read_at(const struct core *core, void *to, size_t size, uint64_t offset)
{
	size_t done = 0;

	for (ssize_t got; done < size; done += got) {
		got = pread(core->fd, (char *)to + done, size - done, (off_t)(offset + done));
		if (got <= 0)
			break;
	}
	return done;
}

/* Returns the index of the mapping that starts with a segment, or -1. */
static int find_segment(const struct core *core, struct segment_header *header)
{
	GElf_Phdr part;

	for (int i = 0; (size_t)i < core->program_headers; i++) {
		if (gelf_getphdr(core->elf, i, &part) && part.p_type == PT_LOAD &&
		    part.p_filesz >= sizeof(*header) &&
		    read_at(core, header, sizeof(*header), part.p_offset) == sizeof(*header) &&
		    !memcmp(header->magic, SEGMENT_MAGIC, sizeof(header->magic)))
			return i;
	}
	return -1;
}

/* mprotect() and madvise() can leave it in several mappings. Returns how much is there. */
static size_t read_segment(const struct core *core, int first, char *to, size_t size)
{
	uint64_t address = 0;
	size_t done = 0;
	GElf_Phdr part;

	for (int i = first; done < size && gelf_getphdr(core->elf, i, &part); i++) {
		if (part.p_type != PT_LOAD || (i > first && part.p_vaddr != address))
			break;

		size_t wanted = part.p_filesz < size - done ? part.p_filesz : size - done;
		size_t got = read_at(core, to + done, wanted, part.p_offset);

		done += got;
		address = part.p_vaddr + got;
	}
	return done;
}

static bool read_memory(const void *context, uint64_t address, void *to, size_t size)
{
	const struct core *core = context;
	GElf_Phdr part;

	for (int i = 0; size && (size_t)i < core->program_headers; i++) {
		if (!gelf_getphdr(core->elf, i, &part) || part.p_type != PT_LOAD ||
		    address - part.p_vaddr >= part.p_filesz)
			continue;

		size_t room = part.p_filesz - (address - part.p_vaddr);
		size_t got = read_at(core, to, size < room ? size : room,
				     part.p_offset + (address - part.p_vaddr));

		address += got;
		to = (char *)to + got;
		size -= got;
	}
	return !size;
}

static void explain_absence(const struct core *core)
{
	if (core->full_size > core->size)
		source_warn(
			core->path,
			"the core file is truncated (%llu of %llu bytes), and what is left has "
			"no flight recorder segment; raise 'ulimit -c', or make room on the disk",
			(unsigned long long)core->size, (unsigned long long)core->full_size);
	else if (core->maps_segment)
		source_warn(core->path,
			    "the process was traced, but its flight recorder segment was left out "
			    "of the core file; set bit 1 (0x2) in /proc/PID/coredump_filter");
	else
		source_warn(
			core->path,
			"the core file has no flight recorder segment: the program was not run "
			"with 'ibvtrace flight', had made no RDMA call, or kept it in the directory of -o");
}

/* gcore notes the signal with which it stopped the process, which then runs on. */
static void set_ending(struct replay *replay, const struct core *core)
{
	static const int dumping[] = { SIGQUIT, SIGILL,	 SIGABRT, SIGBUS, SIGFPE,
				       SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS, SIGTRAP };

	replay->how = core->has_status ? ENDING_RUNNING : ENDING_UNKNOWN;
	for (size_t i = 0; i < sizeof(dumping) / sizeof(*dumping); i++) {
		if (core->signal != dumping[i])
			continue;
		replay->how = ENDING_SIGNAL;
		replay->code = core->signal;
		replay->ending_thread = core->thread;
	}
}

static void add_replay(struct source_list *sources, const struct core *core,
		       struct segment_view *view, size_t present)
{
	struct replay *replay = replay_new();

	if (present < view->size) {
		source_warn(core->path,
			    "the core file is truncated: it has %zu of the flight recorder's %zu "
			    "bytes, so objects, requests and calls are missing from this report",
			    present, view->size);
		segment_salvage(view->header, present);
		replay->damaged++;
	} else if (core->full_size > core->size) {
		source_warn(core->path, "the core file is truncated, but the flight recorder in it "
					"is whole");
	}
	set_ending(replay, core);
	replay->memory = (struct process_memory){ read_memory, core };
	replay_load(replay, view);
	source_add(sources, &replay->source);
}

static bool add_segment(struct source_list *sources, const struct core *core)
{
	struct segment_header header;
	struct segment_view view;
	int first = find_segment(core, &header);

	if (first < 0) {
		explain_absence(core);
		return false;
	}

	int error = segment_wrap(&view, &header, sizeof(header));

	if (error || header.used < sizeof(header) || header.used > SEGMENT_MAX) {
		warn_of_segment(core->path, error);
		return false;
	}

	void *copy = mmap(NULL, header.used, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (copy == MAP_FAILED) {
		source_warn(core->path, "no memory for its flight recorder: %s", strerror(errno));
		return false;
	}

	size_t present = read_segment(core, first, copy, header.used);

	view = (struct segment_view){ memcpy(copy, &header, sizeof(header)), header.used };
	add_replay(sources, core, &view, present);
	munmap(copy, header.used);
	return true;
}

static const char *open_elf(struct core *core)
{
	const int byte_order = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
	struct stat status;
	GElf_Ehdr header;

	if (fstat(core->fd, &status))
		return strerror(errno);
	core->size = status.st_size;
	elf_version(EV_CURRENT);
	core->elf = elf_begin(core->fd, ELF_C_READ, NULL);
	if (!core->elf || !gelf_getehdr(core->elf, &header))
		return "the core file is truncated or damaged: its ELF header cannot be read";
	if (header.e_type != ET_CORE)
		return "this is a program or a library, not a core file; the core file is enough";
	if (header.e_ident[EI_DATA] != byte_order || header.e_ident[EI_CLASS] != ELFCLASS64)
		return "the core file is from a machine of another word size or byte order";
	if (elf_getphdrnum(core->elf, &core->program_headers))
		core->program_headers = 0;
	survey(core);
	if (!core->program_headers)
		return "the core file is truncated or damaged: its list of mappings cannot be read";
	return NULL;
}

bool core_add_source(struct source_list *sources, int fd, const char *path)
{
	struct core core = { path, fd };
	const char *fault = open_elf(&core);
	bool added = !fault && add_segment(sources, &core);

	if (fault)
		source_warn(path, "%s", fault);
	elf_end(core.elf);
	return added;
}
