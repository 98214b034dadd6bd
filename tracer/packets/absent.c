// SPDX-License-Identifier: MIT
/* For a build without the libraries that read captures. */
#include "packets.h"
#include "sources/progress.h"

bool capture_has_magic(const uint8_t start[4])
{
	return false;
}

bool captures_add(struct captures *captures, const char *path)
{
	source_warn(path, "left out: this ibvtrace was built without support for captures");
	return true;
}

void captures_free(struct captures *captures)
{
}

struct output *wire_output(struct page *page, struct captures *captures)
{
	return NULL;
}
