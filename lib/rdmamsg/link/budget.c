// SPDX-License-Identifier: MIT
#include "link/budget.h"

#include <linux/capability.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With the usual 8 MiB, this leaves room for 222 connections with small slots. */
#define SHARE_OF_LIMIT 6

static atomic_size_t taken;

static void after_fork_in_child(void)
{
	taken = 0;
}

__attribute__((constructor)) static void follow_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

static bool is_exempt(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

bool budget_take(size_t size)
{
	struct rlimit limit = { RLIM_INFINITY };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (atomic_fetch_add(&taken, size) + size <= limit.rlim_cur / SHARE_OF_LIMIT || is_exempt())
		return true;
	budget_return(size);
	return false;
}

void budget_return(size_t size)
{
	taken -= size;
}
