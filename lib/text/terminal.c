// SPDX-License-Identifier: MIT
#include "terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool use_colour(int fd)
{
	const char *refused = getenv("NO_COLOR");
	const char *term = getenv("TERM");

	return isatty(fd) && !(refused && *refused) && term && strcmp(term, "dumb") != 0;
}
