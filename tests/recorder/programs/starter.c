// SPDX-License-Identifier: MIT
/* starter HOW PROGRAM [ARGUMENT]: runs a program with only KEPT=1 in its environment. */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char *kept[] = { "KEPT=1", NULL };

static int through_shell(const char *how, char **argv)
{
	char *command;
	int status;

	if (asprintf(&command, "'%s' %s", argv[0], argv[1] ?: "") < 0)
		err(2, "asprintf");
	if (!strcmp(how, "system"))
		status = system(command); // NOLINT(cert-env33-c)
	else
		status = pclose(popen(command, "w")); // NOLINT(cert-env33-c)
	free(command);
	return status != 0;
}

static char **to_run;

static void run_program(void)
{
	execve(to_run[0], to_run, kept);
}

/* A crash handler's stack has the classic SIGSTKSZ, part of which the kernel takes. */
static void from_small_stack(char **program)
{
	const size_t guard = 64 * 1024UL;
	const size_t size = 5 * 1024UL;
	char *pages =
		mmap(NULL, 2 * guard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t outside;
	ucontext_t inside;

	mprotect(pages, guard, PROT_NONE);
	to_run = program;
	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = pages + guard, .ss_size = size };
	inside.uc_link = &outside;
	makecontext(&inside, run_program, 0);
	swapcontext(&outside, &inside);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: starter HOW PROGRAM [ARGUMENT]");

	const char *how = argv[1];
	char **program = argv + 2;
	int status;
	pid_t pid;

	environ = kept;
	if (!strcmp(how, "system") || !strcmp(how, "popen"))
		return through_shell(how, program);
	if (!strcmp(how, "posix_spawn"))
		return posix_spawn(&pid, program[0], NULL, NULL, program, kept) ||
		       waitpid(pid, &status, 0) != pid || status;
	if (!strcmp(how, "execle"))
		execle(program[0], program[0], program[1] ?: "--", NULL, kept);
	if (!strcmp(how, "execlp"))
		execlp(program[0], program[0], program[1], NULL);
	if (!strcmp(how, "small-stack"))
		from_small_stack(program);
	if (!strcmp(how, "syscall"))
		syscall(SYS_execve, program[0], program, kept);
	err(2, "%s", how);
}
