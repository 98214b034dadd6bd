// SPDX-License-Identifier: MIT
#include "proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "text/buf.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
#define STATE_FIELD 3
#define START_TIME_FIELD 22

struct proc_path proc_path(pid_t pid, const char *format, ...)
{
	struct proc_path path;
	int length = pid ? sprintf(path.text, "/proc/%d/", pid) : sprintf(path.text, "/proc/self/");
	va_list args;

	va_start(args, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, args);
	va_end(args);
	return path;
}

size_t proc_read(pid_t pid, const char *name, char *text, size_t size)
{
	int fd = open(proc_path(pid, "%s", name).text, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	if (length < 0)
		length = 0;
	text[length] = '\0';
	return length;
}

/* The line is "PID (NAME) STATE PPID ...", where the name may hold any byte, even a parenthesis. */
bool proc_read_stat(pid_t pid, struct proc_stat *stat)
{
	char text[1024];

	proc_read(pid, "stat", text, sizeof(text));

	const char *name = strchr(text, '(');
	const char *field = strrchr(text, ')');

	if (!name || !field || field < name || strlen(field) < sizeof(") S 1"))
		return false;
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(field - name - 1), name + 1);
	stat->state = field[2];
	stat->ppid = (pid_t)strtol(field + 4, NULL, 10);
	for (int number = STATE_FIELD; field && number <= START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	stat->start_time = field ? strtoull(field, NULL, 10) : 0;
	return true;
}

/* This goes line by line because the list of groups has no bound. */
bool proc_status_number(pid_t pid, const char *label, int base, uint64_t *value)
{
	FILE *file = fopen(proc_path(pid, "status").text, "re");
	size_t length = strlen(label), room = 0;
	char *line = NULL, *end;
	bool found = false;

	while (file && !found && getline(&line, &room, file) > 0) {
		if (strncmp(line, label, length) != 0)
			continue;
		*value = strtoull(line + length, &end, base);
		found = end != line + length;
	}
	free(line);
	if (file)
		fclose(file);
	return found;
}

char **proc_environment(pid_t pid)
{
	int fd = open(proc_path(pid, "environ").text, O_RDONLY | O_CLOEXEC);
	struct buf text = { 0 };
	size_t count = 0;

	if (fd < 0)
		return NULL;
	for (ssize_t length; (length = read(fd, buf_reserve(&text, BUFSIZ), BUFSIZ)) > 0;)
		text.length += length;
	close(fd);
	buf_text(&text);
	for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
		count++;

	char **variables = allocate((count + 1) * sizeof(char *) + text.length + 1);
	char *copy = memcpy(variables + count + 1, text.data, text.length);

	for (size_t i = 0; i < count; i++, copy += strlen(copy) + 1)
		variables[i] = copy;
	buf_free(&text);
	return variables;
}

void proc_add_children(struct pid_list *list, pid_t pid)
{
	DIR *threads = opendir(proc_path(pid, "task").text);
	char *word = NULL;
	size_t room = 0;

	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		FILE *file = *thread->d_name == '.' ?
				     NULL :
				     fopen(proc_path(pid, "task/%s/children", thread->d_name).text,
					   "re");

		while (file && getdelim(&word, &room, ' ', file) > 0)
			*APPEND(list->pids, list->count) = (pid_t)strtol(word, NULL, 10);
		if (file)
			fclose(file);
	}
	free(word);
	if (threads)
		closedir(threads);
}

void proc_add_descendants(struct pid_list *list, pid_t pid)
{
	size_t next = list->count;

	for (proc_add_children(list, pid); next < list->count; next++)
		proc_add_children(list, list->pids[next]);
}

const char *this_host(void)
{
	static char name[HOST_NAME_MAX + 1];

	if (!*name)
		gethostname(name, sizeof(name) - 1);
	return name;
}
