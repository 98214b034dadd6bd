// SPDX-License-Identifier: MIT
/* Why there is no device to be had: the modules, the devices, or their nodes. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "../facts.h"

/*
 * Counts the entries that start with `prefix`, and keeps the name of one. -1 if there is no
 * directory.
 */
static int count_entries(const char *path, const char *prefix, field_label one)
{
	DIR *directory = opendir(path);
	int count = 0;

	if (!directory)
		return -1;
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_name[0] == '.' || strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
			continue;
		snprintf(one, sizeof(field_label), "%.63s", entry->d_name);
		count++;
	}
	closedir(directory);
	return count;
}

void publish_subsystem(const char *node)
{
	struct saved_state saved_state = save_state();
	field_label device;
	field_label some_node = "uverbs0";
	int devices = count_entries("/sys/class/infiniband", "", device);
	int nodes = count_entries("/sys/class/infiniband_verbs", "uverbs", some_node);
	subsystem_event event = {
		.head.event = EVENT_subsystem,
		.core_loaded = devices >= 0,
		.uverbs_loaded = nodes >= 0,
		.kernel_devices = devices < 0 ? 0 : devices,
	};
	char path[96];
	int length = snprintf(path, sizeof(path), "/dev/infiniband/%.63s", node ?: some_node);
	/* Not access(), which does not ask the cgroup's device filter. */
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		event.node_error = errno;
	else
		close(fd);
	publish_fact(&event.head, sizeof(event), path, length, NULL);
	keep_failure(&event.head, path);
	restore_state(saved_state);
}
