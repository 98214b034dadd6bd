// SPDX-License-Identifier: MIT
#include "output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"

static bool id_from_environment(const char *name, unsigned int *id)
{
	const char *text = secure_getenv(name);
	char *end;

	if (!text)
		return false;
	*id = strtoul(text, &end, 10);
	return end != text && !*end;
}

static bool find_sudo_user(uid_t *user, gid_t *group)
{
	return !geteuid() && id_from_environment("SUDO_UID", user) &&
	       id_from_environment("SUDO_GID", group);
}

void give_to_sudo_user(int fd)
{
	uid_t user;
	gid_t group;

	/* A file system without owners refuses, and the file is still good. */
	if (find_sudo_user(&user, &group))
		(void)!fchownat(fd, "", user, group, AT_EMPTY_PATH);
}

/* Entries are opened before they are judged, so that none can be swapped for a link meanwhile. */
static void give_entry(int parent, const char *name) // NOLINT(misc-no-recursion)
{
	int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return;
	if (fstat(fd, &status) || status.st_uid != 0) {
		close(fd);
		return;
	}
	if (S_ISDIR(status.st_mode)) {
		DIR *directory = fdopendir(openat(fd, ".", O_RDONLY | O_CLOEXEC));

		for (struct dirent *entry; directory && (entry = readdir(directory));) {
			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
				give_entry(fd, entry->d_name);
		}
		if (directory)
			closedir(directory);
		give_to_sudo_user(fd);
	} else if (S_ISREG(status.st_mode) && status.st_nlink == 1) {
		give_to_sudo_user(fd);
	}
	close(fd);
}

void give_tree_to_sudo_user(const char *path)
{
	uid_t user;
	gid_t group;

	if (find_sudo_user(&user, &group))
		give_entry(AT_FDCWD, path);
}

static bool is_open_as(int fd, const struct stat *file)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* The mode of a device, or of the log that /dev/stdout leads to, is not ours to change. */
static void make_private(int fd)
{
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !is_open_as(STDOUT_FILENO, &status) &&
	    !is_open_as(STDERR_FILENO, &status))
		fchmod(fd, status.st_mode & S_IRWXU);
}

int create_output_file(const char *path)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	int fd = open(path, flags | O_EXCL, 0600);

	if (fd >= 0) {
		give_to_sudo_user(fd);
	} else if (errno == EEXIST) {
		fd = open(path, flags | O_TRUNC, 0600);
		if (fd >= 0)
			make_private(fd);
	}
	return fd;
}

FILE *create_output_stream(const char *path)
{
	int fd = create_output_file(path);

	return fd < 0 ? NULL : fdopen(fd, "w");
}

static bool create_directory(const char *path, mode_t mode)
{
	if (mkdir(path, mode))
		return false;

	int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	give_to_sudo_user(fd);
	close(fd);
	return true;
}

bool create_directories(const char *path, mode_t mode)
{
	char *partial = duplicate_text(path, strlen(path));

	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		create_directory(partial, 0777);
		*slash = '/';
	}
	free(partial);
	return create_directory(path, mode);
}
