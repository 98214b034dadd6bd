// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../packets.h"
#include "ibvtrace/lttng/columns.h"
#include "parts.h"

static void trim(const char *name, off_t size)
{
	int fd = open(name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return;

	off_t whole = whole_packets(name, fd, size);

	if (whole < size && !ftruncate(fd, whole))
		unlink("index/" RECORDER_STREAM ".idx");
	close(fd);
}

static int tidy_file(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	const char *name = path + walk->base;

	if (type != FTW_F)
		return 0;
	if (!strcmp(name, RECORDER_STREAM) || !strcmp(name, "metadata"))
		trim(name, status->st_size);
	else if (!strncmp(name, RECORDER_CHANNEL "_", strlen(RECORDER_CHANNEL "_")) &&
		 strcmp(name, RECORDER_STREAM ".idx") != 0)
		unlink(name);
	return 0;
}

void tidy_trace(void)
{
	nftw("ust", tidy_file, 8, FTW_PHYS | FTW_CHDIR);
}
