// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"

static int write_and_close(int fd, struct buf *content)
{
	int err = buf_flush(content, fd);

	if (close(fd) && !err)
		err = -errno;
	return err;
}

/* The temporary name does not end in ".prom", so node_exporter passes it over. */
static int write_and_rename(const char *path, mode_t mode, struct buf *content)
{
	struct buf name = { 0 };

	buf_printf(&name, "%s.XXXXXX", path);
	buf_text(&name);

	int fd = mkostemp(name.data, O_CLOEXEC);
	int err = fd < 0 ? -errno : 0;

	if (!err) {
		/* Some file systems have no modes, and are none the worse for it. */
		fchmod(fd, mode);
		err = write_and_close(fd, content);
	}
	if (!err && rename(name.data, path))
		err = -errno;
	if (err && fd >= 0)
		unlink(name.data);
	buf_free(&name);
	return err;
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

int replace_file(const char *path, struct buf *content)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;

	if (exists && !S_ISREG(old.st_mode)) {
		int fd = open(path, O_WRONLY | O_CLOEXEC);

		return fd < 0 ? -errno : write_and_close(fd, content);
	}

	/* A symbolic link stays one, and a signal leaves no temporary file behind. */
	char *target = realpath(path, NULL);
	sigset_t all;
	sigset_t usual;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);

	int err = write_and_rename(target ? target : path,
				   exists ? old.st_mode & ACCESSPERMS : new_file_mode(), content);

	sigprocmask(SIG_SETMASK, &usual, NULL);
	free(target);
	return err;
}
