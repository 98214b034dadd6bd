/* Takes the place of the rest of this folder in a build without LTTng. */
#include "ctf.h"
#include "status.h"

bool ctf_add_sources(struct source_list *list, const char *folder)
{
	source_warn(folder, "cannot read a trace folder: " WITHOUT_LTTNG);
	return false;
}
