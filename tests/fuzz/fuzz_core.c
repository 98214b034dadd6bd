// SPDX-License-Identifier: MIT
/* A core file. Those of tests/report/helpers.py are small enough to start from. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replaying.h"
#include "sources/snapshot/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source_list sources = { 0 };
	int fd = memfd_create("core", 0);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	core_add_source(&sources, fd, "core");
	report_and_close(&sources, size);
	close(fd);
	return 0;
}
