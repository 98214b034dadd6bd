// SPDX-License-Identifier: MIT
#include "scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

bool scratch_make(char path[SCRATCH_PATH_MAX])
{
	const char *places[] = { getenv("TMPDIR"), "/tmp", "/dev/shm" };

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		if (!places[i] || *places[i] != '/')
			continue;

		int length = snprintf(path, SCRATCH_PATH_MAX, "%s/ibvtrace-XXXXXX", places[i]);

		if (length < SCRATCH_PATH_MAX && mkdtemp(path))
			return true;
	}
	return false;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

void scratch_remove(const char *path)
{
	nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}
