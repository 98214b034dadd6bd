// SPDX-License-Identifier: MIT
#include "conn/workers.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"

#define MAX_WORKERS 1024

struct workers {
	atomic_uint next; /* where the search starts, so that free workers take turns */
	struct worker all[MAX_WORKERS];
};

int workers_open(struct workers **workers)
{
	void *memory = mmap(NULL, sizeof(**workers), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return fail_errno("allocate shared memory");
	*workers = memory;
	return 0;
}

void workers_close(struct workers *workers)
{
	if (workers)
		munmap(workers, sizeof(*workers));
}

static bool is_alive(int pid)
{
	return pid && (kill(pid, 0) == 0 || errno != ESRCH);
}

struct worker *workers_join(struct workers *workers)
{
	for (struct worker *each = workers->all; each < workers->all + MAX_WORKERS; each++) {
		int pid = each->pid;

		if (!is_alive(pid) && atomic_compare_exchange_strong(&each->pid, &pid, getpid())) {
			each->offered_port = 0;
			each->reserved_until = 0;
			return each;
		}
	}
	return NULL;
}

void workers_leave(struct worker *worker)
{
	worker->offered_port = 0;
	worker->pid = 0;
}

uint16_t workers_reserve(struct workers *workers)
{
	uint64_t now = clock_now();

	for (unsigned int i = 0; i < MAX_WORKERS; i++) {
		struct worker *worker = &workers->all[workers->next++ % MAX_WORKERS];
		uint16_t port = worker->offered_port;

		if (port && worker->reserved_until <= now && is_alive(worker->pid)) {
			worker->reserved_until = now + WORKER_RESERVATION;
			return port;
		}
	}
	return 0;
}
