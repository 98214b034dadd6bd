// SPDX-License-Identifier: MIT
/*
 * Correct programs that limit or copy themselves in ways that a tracer can spoil: confined
 * SCENARIO.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

/* Several times what a ring holds. */
#define MANY 20000

static struct rig rig;
static struct ibv_qp *qp;

static void set_up(void)
{
	rig = rig_open(NULL);
	qp = rig_loop(&rig, 16);
}

static void traffic(void)
{
	set_up();
	rig_traffic(&rig, qp, 0, 10);
}

static void idle(void)
{
	traffic();
	printf("pid %d is ready\n", getpid());
	fflush(stdout);
	getchar();
	rig_traffic(&rig, qp, 0, MANY);
	puts("done");
}

static void stream(void)
{
	traffic();
	puts("ready");
	fflush(stdout);
	for (;;)
		rig_traffic(&rig, qp, 0, 1);
}

static void spin(void)
{
	puts("ready");
	fflush(stdout);
	for (struct timespec now;;)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

/* This one needs no device. */
static void call(void)
{
	ibv_fork_init();
	getchar();
}

static size_t mapped_bytes(void)
{
	FILE *file = must(fopen("/proc/self/statm", "re"));
	char text[64];

	must(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 10) * getpagesize();
}

/*
 * Prints by how much the first RDMA call grew the address space, which is what mlockall() checks.
 */
static void address_space(void)
{
	size_t before = mapped_bytes();
	const struct rlimit limit = { before + (512 << 20), before + (512 << 20) };

	ibv_fork_init();
	printf("%zu\n", mapped_bytes() - before);
	must_succeed(setrlimit(RLIMIT_AS, &limit));
	free(must(malloc(256 << 20)));
	traffic();
}

static void query(int count)
{
	while (count--)
		must_succeed(ibv_query_pkey(rig.context, 1, 0, &(__be16){ 0 }));
}

static void *query_once(void *unused)
{
	query(1);
	return NULL;
}

static void *query_and_wait(void *barrier)
{
	query(MANY / 8);
	pthread_barrier_wait(barrier);
	return NULL;
}

/* Each thread fills a ring of its own. */
static void threads(void)
{
	pthread_barrier_t all_have_rings;
	pthread_t others[8];

	traffic();
	pthread_barrier_init(&all_have_rings, NULL, 8);
	for (int i = 0; i < 8; i++)
		must_succeed(pthread_create(&others[i], NULL, query_and_wait, &all_have_rings));
	for (int i = 0; i < 8; i++)
		pthread_join(others[i], NULL);
	puts("done");
}

/* The child's first call comes from a new thread, and only then from the one that it inherited. */
static void copy_with(pid_t (*copy)(void))
{
	int status;

	traffic();

	pid_t child = copy();
	pthread_t first;

	if (!child) {
		must_succeed(pthread_create(&first, NULL, query_once, NULL));
		pthread_join(first, NULL);
	}
	query(MANY / 4);
	if (!child)
		_exit(0);
	must(waitpid(child, &status, 0) == child && !status);
}

static pid_t raw_clone(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void fork_without_handlers(void)
{
	copy_with(_Fork);
}

static void clone_by_system_call(void)
{
	copy_with(raw_clone);
}

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* It holds for the calling thread alone. */
static void forbid_system_calls(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(futex),
		ALLOW(sched_yield),
		/* The model of the adapter makes these three inside sched_yield(). */
		ALLOW(rt_sigprocmask),
		ALLOW(process_vm_readv),
		ALLOW(process_vm_writev),
		ALLOW(clock_gettime),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	must_succeed(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must_succeed(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void *post_in_sandbox(void *unused)
{
	char byte;

	forbid_system_calls();
	must(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0);
	rig_traffic(&rig, qp, 0, MANY);
	must(write(STDOUT_FILENO, "done\n", 5) == 5);
	syscall(SYS_exit_group, 0);
	return NULL;
}

static void sandbox(void)
{
	traffic();
	post_in_sandbox(NULL);
}

static void sandboxed_thread(void)
{
	pthread_t thread;

	traffic();
	must_succeed(pthread_create(&thread, NULL, post_in_sandbox, NULL));
	pthread_join(thread, NULL);
}

static void sandbox_first(void)
{
	forbid_system_calls();
	ibv_fork_init();
	syscall(SYS_exit_group, 0);
}

/* Prints each signal as it comes, and ends at SIGRTMAX, which comes after all others. */
static void signals(void)
{
	siginfo_t info;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	printf("pid %d is ready\n", getpid());
	fflush(stdout);
	while (TEMP_FAILURE_RETRY(sigwaitinfo(&all, &info)) != SIGRTMAX) {
		printf("got %d.\n", info.si_signo);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "traffic", traffic },
		{ "idle", idle },
		{ "stream", stream },
		{ "spin", spin },
		{ "threads", threads },
		{ "call", call },
		{ "address-space", address_space },
		{ "_Fork", fork_without_handlers },
		{ "clone", clone_by_system_call },
		{ "sandbox", sandbox },
		{ "sandboxed-thread", sandboxed_thread },
		{ "sandbox-first", sandbox_first },
		{ "signals", signals },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "no such scenario");
}
