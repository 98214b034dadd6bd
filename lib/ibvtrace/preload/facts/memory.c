// SPDX-License-Identifier: MIT
/* Why a registration can have failed: the limits on pinning, and what is mapped in the range. */
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../facts.h"
#include "host/peer_memory.h"
#include "read.h"

struct survey {
	memory_event *event;
	uint64_t covered; /* the range is mapped up to here */
	uint64_t end;
	char mapping[256];
};

static void read_status(char *line, void *context)
{
	memory_event *event = context;
	unsigned long long value;

	if (line_value(line, "VmPin:", 10, &value))
		event->pinned = value * 1024;
	if (line_value(line, "CapEff:", 16, &value))
		event->may_exceed_limit = value >> CAP_IPC_LOCK & 1;
}

/* The first fault of each kind is kept, and the name of the mapping that has the first of all. */
static void note(struct survey *survey, uint32_t bit, uint64_t *field, uint64_t at,
		 const char *name)
{
	if (survey->event->head.present & bit)
		return;
	survey->event->head.present |= bit;
	*field = at;
	if (!*survey->mapping)
		memcpy(survey->mapping, name, strnlen(name, sizeof(survey->mapping) - 1));
}

static bool is_device(const char *name)
{
	static const char ordinary[][16] = { "/dev/zero", "/dev/shm/", "/dev/hugepages",
					     "/dev/dax" };

	for (size_t i = 0; i < COUNT(ordinary); i++) {
		if (!strncmp(name, ordinary[i], strlen(ordinary[i])))
			return false;
	}
	return !strncmp(name, "/dev/", 5);
}

/* "start-end perms offset device inode name" */
static void read_mapping(char *line, void *context)
{
	struct survey *survey = context;
	memory_event *event = survey->event;
	uint64_t start = strtoull(line, &line, 16);
	uint64_t end = *line ? strtoull(line + 1, &line, 16) : 0;
	const char *name = line;

	event->map_count++;
	if (end <= survey->covered || start >= survey->end || survey->covered >= survey->end ||
	    strlen(line) < 5)
		return;
	for (int column = 0; column < 4; column++)
		name = strchrnul(name + strspn(name, " "), ' ');
	name += strspn(name, " ");

	if (start > survey->covered)
		note(survey, HAS_UNMAPPED, &event->unmapped_at, survey->covered, "");
	else
		start = survey->covered;
	if (is_device(name))
		note(survey, HAS_DEVICE_MEMORY, &event->device_memory_at, start, name);
	else if (line[1] != 'r' && line[2] != 'w')
		note(survey, HAS_INACCESSIBLE, &event->inaccessible_at, start, name);
	else if (line[2] != 'w')
		note(survey, HAS_READ_ONLY, &event->read_only_at, start, name);
	survey->covered = end;
}

static void read_limits(memory_event *event)
{
	struct rlimit limit = { RLIM_INFINITY };
	char text[64];

	getrlimit(RLIMIT_MEMLOCK, &limit);
	event->memlock_limit = limit.rlim_cur;
	event->page_size = sysconf(_SC_PAGESIZE);
	read_lines("/proc/self/status", read_status, event);
	/* Capabilities within a user namespace do not lift the limit. */
	if (read_file("/proc/self/uid_map", text, sizeof(text)) && !strstr(text, "4294967295"))
		event->may_exceed_limit = 0;
	read_file("/proc/sys/vm/max_map_count", text, sizeof(text));
	event->max_map_count = strtoul(text, NULL, 10);
	event->peer_memory = has_peer_memory("/sys");
}

void publish_memory(uint64_t addr, uint64_t length)
{
	struct saved_state saved_state = save_state();
	memory_event event = { .head.event = EVENT_memory };
	struct survey survey = { &event, addr, addr + length < addr ? UINT64_MAX : addr + length };

	read_limits(&event);
	if (read_lines("/proc/self/maps", read_mapping, &survey)) {
		event.head.present |= HAS_MAPPINGS;
		if (survey.covered < survey.end)
			note(&survey, HAS_UNMAPPED, &event.unmapped_at, survey.covered, "");
	}
	publish_fact(&event.head, sizeof(event), survey.mapping, strlen(survey.mapping), NULL);
	keep_failure(&event.head, survey.mapping);
	restore_state(saved_state);
}
