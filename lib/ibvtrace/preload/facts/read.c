// SPDX-License-Identifier: MIT
#include "read.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	if (length < 0)
		length = 0;
	text[length] = '\0';
	return length;
}

bool read_lines(const char *path, void (*visit)(char *line, void *context), void *context)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char chunk[2048];
	char line[512];
	size_t length = 0;

	if (fd < 0)
		return false;
	for (ssize_t count; (count = read(fd, chunk, sizeof(chunk))) > 0;) {
		for (ssize_t i = 0; i < count; i++) {
			if (chunk[i] == '\n') {
				line[length] = '\0';
				visit(line, context);
				length = 0;
			} else if (length < sizeof(line) - 1) {
				line[length++] = chunk[i];
			}
		}
	}
	close(fd);
	return true;
}

bool line_value(const char *line, const char *name, int base, unsigned long long *value)
{
	if (strncmp(line, name, strlen(name)) != 0)
		return false;
	*value = strtoull(line + strlen(name), NULL, base);
	return true;
}
