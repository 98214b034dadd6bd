// SPDX-License-Identifier: MIT
/* The supervisor reads and sets registers, and knows only those of x86-64. */
#include "../rdmarun.h"

int start_supervisor(pid_t command, struct buf *why)
{
	buf_str(why, "switching their sockets needs x86-64");
	return -1;
}
