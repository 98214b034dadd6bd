// SPDX-License-Identifier: MIT
#include "program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's own limits on "#!" lines. */
#define MOST_INTERPRETERS 4
#define LONGEST_SCRIPT_LINE 256

bool program_find(char path[PATH_MAX], const char *name, const char *directories)
{
	if (strchr(name, '/'))
		directories = "";
	for (const char *at = directories ?: "/bin:/usr/bin", *end;; at = end + 1) {
		struct stat status;

		end = strchrnul(at, ':');
		if ((size_t)(end - at) + strlen(name) + 2 <= PATH_MAX) {
			char *rest = mempcpy(path, at, end - at);

			if (end > at)
				*rest++ = '/';
			memcpy(rest, name, strlen(name) + 1);
			if (!access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode))
				return true;
		}
		if (!*end)
			return false;
	}
}

static bool follow_interpreter(int fd, char path[PATH_MAX])
{
	char line[LONGEST_SCRIPT_LINE + 1] = "";

	if (pread(fd, line, LONGEST_SCRIPT_LINE, 0) <= 2 || strncmp(line, "#!", 2) != 0)
		return false;

	const char *name = line + 2 + strspn(line + 2, " \t");

	*(char *)mempcpy(path, name, strcspn(name, " \t\n")) = '\0';
	return true;
}

static const char *privilege_obstacle(const char *path)
{
	struct statvfs filesystem;
	struct stat status;

	if (stat(path, &status) || (!statvfs(path, &filesystem) && filesystem.f_flag & ST_NOSUID))
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "is setuid, so the loader ignores preloads";
	if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
		return "is setgid, so the loader ignores preloads";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so the loader ignores preloads";
	return NULL;
}

static const char *linking_obstacle(int fd, char loader[PATH_MAX])
{
	Elf64_Ehdr header;
	Elf64_Phdr part;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program";
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &part, sizeof(part), (off_t)(header.e_phoff + i * sizeof(part))) !=
		    sizeof(part))
			return NULL;
		if (part.p_type != PT_INTERP)
			continue;

		ssize_t length = pread(fd, loader, PATH_MAX - 1, (off_t)part.p_offset);

		loader[length > 0 ? length : 0] = '\0';
		return NULL;
	}
	return "is statically linked, so nothing can be preloaded into it";
}

static int open_program(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

const char *program_obstacle(char path[PATH_MAX], char loader[PATH_MAX])
{
	int fd = open_program(path);

	*loader = '\0';
	for (int i = 0; i < MOST_INTERPRETERS && follow_interpreter(fd, path); i++) {
		close(fd);
		fd = open_program(path);
	}

	const char *found = privilege_obstacle(path);

	/* The loader itself has no interpreter either, but can be run as a program. */
	if (!found && !strstr(path, "/ld-"))
		found = linking_obstacle(fd, loader);
	if (fd >= 0)
		close(fd);
	return found;
}
