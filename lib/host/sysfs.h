/* SPDX-License-Identifier: MIT */
/* Small files of sysfs and /proc/sys. Each path is a printf format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "text/message.h"

#define SYSFS_TEXT_SIZE 64

/* Use `.text` within the same expression, or keep the struct. */
struct sysfs_value {
	char text[SYSFS_TEXT_SIZE];
};

struct sysfs_listing {
	struct sysfs_value *names;
	size_t count;
	bool exists;
};

/* The file's first line, which is empty if it cannot be read. */
struct sysfs_value sysfs_read(const char *format, ...) PRINTF_LIKE(1);
/* The decimal or hexadecimal number that the file starts with, or -1. */
long sysfs_number(const char *format, ...) PRINTF_LIKE(1);
/* The last component of a symbolic link's target, which is empty if there is no link. */
struct sysfs_value sysfs_link_name(const char *format, ...) PRINTF_LIKE(1);
bool sysfs_exists(const char *format, ...) PRINTF_LIKE(1);
/* A directory's entries, with mlx5_2 before mlx5_10. The caller frees `names`. */
struct sysfs_listing sysfs_list(const char *format, ...) PRINTF_LIKE(1);
