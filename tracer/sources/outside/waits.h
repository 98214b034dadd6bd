/* SPDX-License-Identifier: MIT */
/* What a process's threads are asleep on, read from /proc without stopping them. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* Maps each descriptor that a thread awaits in poll, select or epoll to that thread's id. */
void find_waiters(pid_t pid, struct map *waiters);
