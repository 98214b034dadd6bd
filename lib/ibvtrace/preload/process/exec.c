// SPDX-License-Identifier: MIT
/*
 * The C library's ways to start a program, so that a child with a cleaned environment is traced
 * too. They can run after vfork() or in a signal handler, so those for exec do not use the heap.
 * They use little stack too, as a crash handler's may be only SIGSTKSZ bytes long.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../loader.h"
#include "../tracer.h"
#include "environment.h"
#include "host/launcher.h"
#include "host/program.h"

#define EXPORT __attribute__((visibility("default")))
/* This much of an ELF file holds its headers and its build id. */
#define ELF_IDENTITY 1024
/* The kernel refuses a longer argument. */
#define LONGEST_ARGUMENT (128 * 1024UL)

#define FUNCTIONS(each)                                                                          \
	each(execv) each(execve) each(execvp) each(execvpe) each(posix_spawn) each(posix_spawnp) \
		each(system) each(popen)
#define DECLARE(name) typeof(name) *name;
#define FIND(name) libc.name = real_dlsym()(RTLD_NEXT, #name);

static struct {
	FUNCTIONS(DECLARE)
} libc;

/* This is done at load time, since dlsym() takes a lock and can allocate. */
__attribute__((constructor)) static void find_functions(void)
{
	FUNCTIONS(FIND)
}

/* Another library's constructor can start a program before ours has run. */
#define real(name) (libc.name ?: (find_functions(), libc.name))

static bool is_our_loader(const char *path, char start[ELF_IDENTITY])
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;

	bool same = read(fd, start, ELF_IDENTITY) == ELF_IDENTITY &&
		    !memcmp(start, (const void *)_r_debug.r_ldbase, ELF_IDENTITY);

	close(fd);
	return same;
}

static bool can_read_preload(char path[PATH_MAX])
{
	const char *list = setting(ENV_PRELOAD);

	*(char *)mempcpy(path, list, strcspn(list, ":") % PATH_MAX) = '\0';
	return !access(path, R_OK);
}

/*
 * A loader that cannot load us complains, or refuses to run the program. So a child is followed
 * only if it will have the very loader that we have, which rules out containers and other libcs.
 */
static bool can_follow(const char *name, bool searches)
{
	struct saved_state saved_state = save_state();
	struct {
		char path[PATH_MAX];
		char loader[PATH_MAX];
		char start[ELF_IDENTITY];
	} *scratch = mmap(NULL, sizeof(*scratch), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *directories = searches ? environment_value(environ, "PATH") : "";
	bool can = scratch != MAP_FAILED && program_find(scratch->path, name, directories) &&
		   !program_obstacle(scratch->path, scratch->loader) &&
		   is_our_loader(scratch->loader, scratch->start) &&
		   can_read_preload(scratch->path);

	if (scratch != MAP_FAILED)
		munmap(scratch, sizeof(*scratch));
	restore_state(saved_state);
	return can;
}

/* Returns the result of `call`, which uses `environment` with our variables if they are lacking. */
#define RETURN_IF_FOLLOWED(name, searches, environment, call)                           \
	do {                                                                            \
		struct additions additions;                                             \
		char lists[environment_lists_size(environment)];                        \
		if (environment_lacks(environment, &additions, lists, sizeof(lists)) && \
		    can_follow(name, searches)) {                                       \
			char *joined[environment_joined_size(environment, &additions)]; \
			environment_join(joined, environment, &additions);              \
			(environment) = joined;                                         \
			return call;                                                    \
		}                                                                       \
	} while (0)

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	RETURN_IF_FOLLOWED(path, false, envp, real(execve)(path, argv, envp));
	return real(execve)(path, argv, envp);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	RETURN_IF_FOLLOWED(file, true, envp, real(execvpe)(file, argv, envp));
	return real(execvpe)(file, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
	char *const *envp = environ;

	RETURN_IF_FOLLOWED(path, false, envp, real(execve)(path, argv, envp));
	return real(execv)(path, argv);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	char *const *envp = environ;

	RETURN_IF_FOLLOWED(file, true, envp, real(execvpe)(file, argv, envp));
	return real(execvp)(file, argv);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
		       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	RETURN_IF_FOLLOWED(path, false, envp,
			   real(posix_spawn)(pid, path, file_actions, attrp, argv, envp));
	return real(posix_spawn)(pid, path, file_actions, attrp, argv, envp);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
			const posix_spawn_file_actions_t *file_actions,
			const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	RETURN_IF_FOLLOWED(file, true, envp,
			   real(posix_spawnp)(pid, file, file_actions, attrp, argv, envp));
	return real(posix_spawnp)(pid, file, file_actions, attrp, argv, envp);
}

/* With `exec` NULL, this is execle(), whose environment follows the arguments. */
static int exec_list(typeof(execv) *exec, const char *name, const char *first, va_list rest)
{
	size_t count = 1;
	va_list counted;

	va_copy(counted, rest);
	for (const char *each = first; each; each = va_arg(counted, char *))
		count++;
	va_end(counted);

	char *argv[count];

	argv[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(rest, char *);
	return exec ? exec(name, argv) : execve(name, argv, va_arg(rest, char **));
}

#define EXEC_LIST(name, exec)                                   \
	EXPORT int name(const char *path, const char *arg, ...) \
	{                                                       \
		va_list rest;                                   \
		va_start(rest, arg);                            \
		int result = exec_list(exec, path, arg, rest);  \
		va_end(rest);                                   \
		return result;                                  \
	}

EXEC_LIST(execl, execv)
EXEC_LIST(execlp, execvp)
EXEC_LIST(execle, NULL)

static void put_quoted(FILE *out, const char *text)
{
	fputc('\'', out);
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fputc(*text, out);
	}
	fputs("' ", out);
}

/*
 * system() and popen() use `environ`, which other threads share. So their shell is told to become
 * another, which has our variables. Returns that command, to be freed; or NULL.
 */
static char *followed_command(const char *command)
{
	struct additions additions;
	char *const *environment = environ;
	char lists[environment_lists_size(environment)];
	char *text = NULL;
	size_t length;

	if (!command || !environment_lacks(environment, &additions, lists, sizeof(lists)) ||
	    !can_follow(_PATH_BSHELL, false))
		return NULL;

	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	fputs("export ", out);
	for (size_t i = 0; i < additions.count; i++)
		put_quoted(out, additions.variables[i]);
	fputs("; exec " _PATH_BSHELL " -c -- ", out);
	put_quoted(out, command);
	fputs("sh", out);
	if (!fclose(out) && length < LONGEST_ARGUMENT)
		return text;
	free(text);
	return NULL;
}

EXPORT int system(const char *command)
{
	char *followed = followed_command(command);
	int status = real(system)(followed ?: command);

	free(followed);
	return status;
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	char *followed = followed_command(command);
	FILE *stream = real(popen)(followed ?: command, modes);

	free(followed);
	return stream;
}
