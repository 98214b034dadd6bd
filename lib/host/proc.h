/* SPDX-License-Identifier: MIT */
/* What /proc tells of a process. A pid of 0 is the caller. Any process may end at any moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct proc_path {
	char text[96];
};

struct proc_stat {
	char comm[64];
	char state; /* as ps(1) shows it */
	pid_t ppid;
	uint64_t start_time; /* in clock ticks since the boot; tells apart processes with one pid */
};

/* "/proc/PID/" and the rest. Use `.text` within the same expression, or keep the struct. */
struct proc_path proc_path(pid_t pid, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Returns the length of the terminated text, which is empty if the file cannot be read. */
size_t proc_read(pid_t pid, const char *name, char *text, size_t size);
bool proc_read_stat(pid_t pid, struct proc_stat *stat);
/* The number after a label such as "Tgid:" at the start of a line of `status`. */
bool proc_status_number(pid_t pid, const char *label, int base, uint64_t *value);
/* An array like `environ`, in one block to free(); NULL, with errno set, if it cannot be read. */
char **proc_environment(pid_t pid);

struct pid_list {
	pid_t *pids;
	size_t count;
};

/* Appends the children of all of a process's threads. Free `pids` afterwards. */
void proc_add_children(struct pid_list *list, pid_t pid);
/* Appends all descendants, parents before their children. */
void proc_add_descendants(struct pid_list *list, pid_t pid);

/* This host's name. It is always the same pointer. */
const char *this_host(void);
