// SPDX-License-Identifier: MIT
/* Takes the place of the rest of this directory in a build without LTTng. */
#include "ctf.h"
#include "status.h"

bool ctf_add_sources(struct source_list *list, const char *directory)
{
	source_warn(directory, "cannot read a trace directory: " WITHOUT_LTTNG);
	return false;
}
