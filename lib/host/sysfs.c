// SPDX-License-Identifier: MIT
#include "sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* Declares `path`, and fills it from the arguments that follow `format`. */
#define FORMAT_PATH(path, format)                    \
	char path[PATH_MAX];                         \
	va_list args;                                \
	va_start(args, format);                      \
	vsnprintf(path, sizeof(path), format, args); \
	va_end(args)

static struct sysfs_value value_from(const char *text)
{
	struct sysfs_value value = { 0 };

	memcpy(value.text, text, strnlen(text, sizeof(value.text) - 1));
	return value;
}

struct sysfs_value sysfs_read(const char *format, ...)
{
	FORMAT_PATH(path, format);
	struct sysfs_value value = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return value;
	if (read(fd, value.text, sizeof(value.text) - 1) > 0)
		value.text[strcspn(value.text, "\n")] = '\0';
	close(fd);
	return value;
}

long sysfs_number(const char *format, ...)
{
	FORMAT_PATH(path, format);
	struct sysfs_value value = sysfs_read("%s", path);
	char *end;
	long number = strtol(value.text, &end, strncmp(value.text, "0x", 2) ? 10 : 16);

	return end == value.text ? -1 : number;
}

struct sysfs_value sysfs_link_name(const char *format, ...)
{
	FORMAT_PATH(path, format);
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target) - 1);

	target[length < 0 ? 0 : length] = '\0';
	return value_from(basename(target));
}

bool sysfs_exists(const char *format, ...)
{
	FORMAT_PATH(path, format);
	return access(path, F_OK) == 0;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(((const struct sysfs_value *)a)->text,
			  ((const struct sysfs_value *)b)->text);
}

struct sysfs_listing sysfs_list(const char *format, ...)
{
	FORMAT_PATH(path, format);
	DIR *directory = opendir(path);
	struct sysfs_listing listing = { .exists = directory };

	if (!directory)
		return listing;
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_name[0] != '.')
			*APPEND(listing.names, listing.count) = value_from(entry->d_name);
	}
	closedir(directory);
	if (listing.count)
		qsort(listing.names, listing.count, sizeof(*listing.names), compare_names);
	return listing;
}
