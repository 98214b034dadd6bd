// SPDX-License-Identifier: MIT
#include "link/loan.h"

#include <linux/capability.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "link/slots.h"

#define LOAN_SIZE (SLOTS * LARGE_SLOT)
#define IDLE_TIME (100 * MILLISECOND)
/* Linux's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xeffffffd

/* Of the usual 8 MiB, this makes 12 loans and leaves the small slots of 213 connections. */
#define EIGHTHS_TO_LEND 3

static _Atomic uint64_t allowed;
static _Atomic uint64_t lent;

static void after_fork_in_child(void)
{
	lent = 0;
}

__attribute__((constructor)) static void follow_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* The capability of a rootless container does not lift the limit. */
static bool is_exempt(void)
{
	struct stat users;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != INITIAL_USER_NAMESPACE)
		return false;
	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

void loans_read_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY };

	if (!is_exempt())
		getrlimit(RLIMIT_MEMLOCK, &limit);
	allowed = limit.rlim_cur / 8 * EIGHTHS_TO_LEND / LOAN_SIZE;
}

bool loans_are_scarce(void)
{
	return lent > allowed / 2;
}

/* The loan has been counted already. */
static int register_loan(struct loan *loan, struct ibv_pd *pd)
{
	int err = buffers_open(&loan->mr, pd, LOAN_SIZE);

	if (err)
		lent--;
	loan->was_used = true;
	loan->was_denied = err;
	return err;
}

bool loan_try(struct loan *loan, struct ibv_pd *pd)
{
	if (loan->mr || loan->was_denied)
		return loan->mr;
	if (lent++ < allowed)
		return register_loan(loan, pd) == 0;
	lent--;
	return false;
}

int loan_demand(struct loan *loan, struct ibv_pd *pd)
{
	if (loan->mr)
		return 0;
	lent++;
	return register_loan(loan, pd);
}

uint64_t loan_idle_time(struct loan *loan, uint64_t now)
{
	if (loan->was_used)
		loan->idle_at = now + IDLE_TIME;
	loan->was_used = false;
	loan->was_denied = false;
	return loan->mr ? loan->idle_at : NEVER;
}

void loan_return(struct loan *loan)
{
	if (!loan->mr)
		return;
	buffers_close(loan->mr);
	*loan = (struct loan){};
	lent--;
}
