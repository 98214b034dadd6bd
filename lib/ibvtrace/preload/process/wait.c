// SPDX-License-Identifier: MIT
/*
 * The C library's ways to wait for a child. Fork protection leaves holes in a child's memory, and a
 * child that dies in one has made no RDMA call, so only its parent can tell of it.
 */
#include "wait.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../facts/read.h"
#include "../keep.h"
#include "../symbols.h"

#define EXPORT __attribute__((visibility("default")))
/* In the flags of /proc/PID/stat: see include/linux/sched.h. */
#define PF_FORKNOEXEC 0x40
#define FIELDS_BEFORE_FLAGS 7

IMPORT(ibv_is_fork_initialized, "IBVERBS_1.13");

static struct {
	typeof(waitid) *waitid;
	typeof(wait4) *wait4;
} libc;

static bool has_forked_protected;

/* This is done at load time, since dlsym() takes a lock and can allocate. */
__attribute__((constructor)) static void find_functions(void)
{
	libc.waitid = real_dlsym()(RTLD_NEXT, "waitid");
	libc.wait4 = real_dlsym()(RTLD_NEXT, "wait4");
}

/* Another library's constructor can wait for a child before ours has run. */
#define real(name) (libc.name ?: (find_functions(), libc.name))

static void note_fork(void)
{
	store_relaxed(has_forked_protected, true);
}

void note_fork_protection(void)
{
	static bool is_known;

	/* libibverbs refuses to turn protection on once memory has been registered. */
	if (__atomic_exchange_n(&is_known, true, __ATOMIC_RELAXED))
		return;

	struct saved_state saved_state = save_state();
	typeof(&ibv_is_fork_initialized) status = imported(ibv_is_fork_initialized);

	if (status && status() == IBV_FORK_ENABLED)
		pthread_atfork(note_fork, NULL, NULL);
	restore_state(saved_state);
}

/* This can run in a handler of SIGCHLD, so it uses no stdio. */
static bool has_run_no_program(pid_t child)
{
	char path[32] = "/proc/";
	char digits[16];
	char text[512];
	char *at = digits + sizeof(digits);

	for (*--at = '\0'; child; child /= 10)
		*--at = '0' + child % 10;
	memcpy(stpcpy(path + strlen(path), at), "/stat", sizeof("/stat"));
	at = read_file(path, text, sizeof(text)) ? strrchr(text, ')') : NULL;
	for (int field = 0; at && field < FIELDS_BEFORE_FLAGS; field++)
		at = strchr(at + 1, ' ');
	return at && strtoul(at, NULL, 10) & PF_FORKNOEXEC;
}

/*
 * Waits as the program is about to, but leaves the child to it. Only a zombie still tells whether
 * it has executed another program. Returns false if a signal has interrupted the wait.
 */
static bool look_at_child(idtype_t type, id_t id, int options, void *caller)
{
	siginfo_t info = { 0 };
	int error = errno;

	if (!load_relaxed(has_forked_protected) || !load_relaxed(fork_guard.ready) ||
	    options & WNOWAIT)
		return true;
	if (real(waitid)(type, id, &info, options | WNOWAIT) && errno == EINTR)
		return false;
	if ((info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) &&
	    info.si_status == SIGSEGV && thread_enter()) {
		struct saved_state saved_state = save_state();
		child_crashed_event event = { .child = info.si_pid, .page_size = getpagesize() };

		if (has_run_no_program(info.si_pid))
			publish_at(&event.head, sizeof(event), EVENT_child_crashed,
				   (struct site){ (uintptr_t)caller });
		restore_state(saved_state);
		thread_leave();
	}
	errno = error;
	return true;
}

static pid_t wait_for(pid_t pid, int *status, int options, struct rusage *usage, void *caller)
{
	const idtype_t type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;

	if (!look_at_child(type, pid < -1 ? -(id_t)pid : (id_t)pid, options | WEXITED, caller))
		return -1;
	return real(wait4)(pid, status, options, usage);
}

EXPORT pid_t wait(int *status)
{
	return wait_for(-1, status, 0, NULL, __builtin_return_address(0));
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
	return wait_for(pid, status, options, NULL, __builtin_return_address(0));
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	return wait_for(pid, status, options, usage, __builtin_return_address(0));
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	if (!look_at_child(type, id, options, __builtin_return_address(0)))
		return -1;
	return real(waitid)(type, id, info, options);
}
