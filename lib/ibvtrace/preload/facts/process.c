// SPDX-License-Identifier: MIT
/* The process, and the objects loaded into it. */
#include <stdlib.h>
#include <unistd.h>

#include "../facts.h"
#include "../loader.h"
#include "host/launcher.h"
#include "read.h"

#define MOST_MODULES 2048
#define LONGEST_PATH 1024

static struct {
	uint32_t epoch;
	unsigned long long adds; /* the loader's count, when we last looked */
	unsigned int count;
	uint64_t digests[MOST_MODULES];
} modules;

/* Callers that were checked lately, by page. */
static __thread uint64_t checked[8] __attribute__((tls_model("initial-exec")));

static void find_rank(process_event *event)
{
	struct job job = job_from_environment(environ);

	event->rank = job.rank;
	event->ranks = job.ranks;
	if (job.has_rank)
		event->head.present |= HAS_RANK;
}

void publish_process(void)
{
	process_event event = {
		.head.event = EVENT_process,
		.ppid = getppid(),
		.uid = getuid(),
		.forked = tracer.forked,
	};
	char command[512];
	size_t length = read_file("/proc/self/cmdline", command, sizeof(command));
	size_t name_length = read_file("/proc/self/comm", event.comm, sizeof(event.comm));

	if (name_length)
		event.comm[name_length - 1] = '\0';
	while (length && !command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		command[i] = (char)(command[i] ?: ' ');
	find_rank(&event);
	publish_fact(&event.head, sizeof(event), command, length, &kept_for_good);
	if (tracer.checks_buffers) {
		buffers_checked_event fact = { .head.event = EVENT_buffers_checked,
					       .page_size = getpagesize() };

		publish_fact(&fact.head, sizeof(fact), NULL, 0, &kept_for_good);
	}
}

static void find_build_id(field_label id, const char *notes, size_t size)
{
	while (size >= sizeof(ElfW(Nhdr))) {
		const ElfW(Nhdr) *note = (const void *)notes;
		size_t description = sizeof(*note) + ((note->n_namesz + 3UL) & ~3UL);
		size_t next = description + ((note->n_descsz + 3UL) & ~3UL);

		if (next > size)
			return;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    !memcmp(note + 1, "GNU", 4) && note->n_descsz <= sizeof(field_label) / 2) {
			for (size_t i = 0; i < 2UL * note->n_descsz; i++) {
				uint8_t byte = notes[description + i / 2];

				id[i] = "0123456789abcdef"[i % 2 ? byte & 15 : byte >> 4];
			}
		}
		notes += next;
		size -= next;
	}
}

static void describe_module(module_event *event, const struct dl_phdr_info *info)
{
	event->bias = info->dlpi_addr;
	event->start = UINT64_MAX;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *part = &info->dlpi_phdr[i];
		uint64_t start = info->dlpi_addr + part->p_vaddr;

		if (part->p_type == PT_NOTE)
			find_build_id(event->build_id, (const char *)start, part->p_memsz);
		if (part->p_type != PT_LOAD)
			continue;
		if (start < event->start)
			event->start = start;
		if (start + part->p_memsz > event->end)
			event->end = start + part->p_memsz;
	}
}

/* Returns false if the module was noted before. */
static bool note_module(const struct dl_phdr_info *info)
{
	uint64_t digest = info->dlpi_addr;

	for (const char *c = info->dlpi_name; *c; c++)
		digest = digest * 31 + (uint8_t)*c;
	for (unsigned int i = 0; i < modules.count; i++) {
		if (modules.digests[i] == digest)
			return false;
	}
	if (modules.count == MOST_MODULES)
		return false;
	modules.digests[modules.count++] = digest;
	return true;
}

/* The reader has another working directory, so the path must be whole. */
static size_t module_path(char *path, const char *name)
{
	size_t length = 0;

	if (!*name) {
		ssize_t count = readlink("/proc/self/exe", path, LONGEST_PATH);

		return count < 0 ? 0 : count;
	}
	if (*name != '/' && strchr(name, '/') && getcwd(path, LONGEST_PATH / 2)) {
		length = strlen(path);
		path[length++] = '/';
	}

	size_t rest = strnlen(name, LONGEST_PATH - length);

	memcpy(path + length, name, rest);
	return length + rest;
}

/* The loader's lock makes these calls one at a time. */
static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
	bool *first = context;

	if (*first && modules.epoch == tracer.epoch && modules.adds == info->dlpi_adds)
		return 1;
	if (modules.epoch != tracer.epoch)
		modules.count = 0;
	*first = false;
	modules.epoch = tracer.epoch;
	modules.adds = info->dlpi_adds;
	if (note_module(info)) {
		module_event event = { .head.event = EVENT_module };
		char path[LONGEST_PATH];

		describe_module(&event, info);
		publish_fact(&event.head, sizeof(event), path, module_path(path, info->dlpi_name),
			     &kept_for_good);
	}
	return 0;
}

void publish_modules(uint64_t caller)
{
	uint64_t key = (caller >> 12) + ((uint64_t)tracer.epoch << 52);
	uint64_t *entry = &checked[(caller >> 12) % COUNT(checked)];
	bool first = true;

	if (*entry == key)
		return;
	*entry = key;

	struct saved_state saved_state = save_state();

	loader_iterate(visit_module, &first);
	restore_state(saved_state);
}
