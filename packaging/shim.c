// SPDX-License-Identifier: MIT
/*
 * What the Debian libraries and daemons that a portable build carries use, and glibc 2.28 lacks.
 * These work with a newer one as well. This library is never loaded into a traced program.
 */
#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define AT_WORKING_DIRECTORY (-100)
#define AT_NO_FOLLOW 0x100

/* On both architectures the kernel's struct stat is the C library's, with or without "64". */
#define WITH_64(name, parameters, ...)            \
	int name parameters;                      \
	int name##64 parameters;                  \
	int name parameters                       \
	{                                         \
		return (int)syscall(__VA_ARGS__); \
	}                                         \
	int name##64 parameters __attribute__((alias(#name)));

WITH_64(fstat, (int fd, void *status), SYS_fstat, fd, status)
WITH_64(fstatat, (int fd, const char *path, void *status, int flags), SYS_newfstatat, fd, path,
	status, flags)
WITH_64(stat, (const char *path, void *status), SYS_newfstatat, AT_WORKING_DIRECTORY, path, status,
	0)
WITH_64(lstat, (const char *path, void *status), SYS_newfstatat, AT_WORKING_DIRECTORY, path, status,
	AT_NO_FOLLOW)

/* Zero only says that there may be other threads. */
char __libc_single_threaded;

int close_range(unsigned int first, unsigned int last, int flags)
{
	return (int)syscall(SYS_close_range, first, last, flags);
}

uint32_t arc4random(void)
{
	uint32_t value;

	if (TEMP_FAILURE_RETRY(getrandom(&value, sizeof(value), 0)) != sizeof(value))
		abort();
	return value;
}

typedef int main_function(int argc, char **argv, char **environment);
typedef void initializer(int argc, char **argv, char **environment);

int __libc_start_main(main_function *main, int argc, char **argv, initializer *initialize,
		      void (*finish)(void), void (*loader_finish)(void), void *stack_end);
typeof(__libc_start_main) start_main_with_constructors;

static void run_constructors(int argc, char **argv, char **environment)
{
	const struct link_map *program = _r_debug.r_map;
	initializer *const *constructors = NULL;
	size_t count = 0;

	for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_INIT_ARRAY)
			constructors = (const void *)(program->l_addr + entry->d_un.d_ptr);
		if (entry->d_tag == DT_INIT_ARRAYSZ)
			count = entry->d_un.d_val / sizeof(*constructors);
	}
	for (size_t i = 0; constructors && i < count; i++)
		constructors[i](argc, argv, environment);
}

/*
 * Since glibc 2.34 a program leaves its constructors to the C library. An older one must be told.
 */
int start_main_with_constructors(main_function *main, int argc, char **argv,
				 initializer *initialize, void (*finish)(void),
				 void (*loader_finish)(void), void *stack_end)
{
	return __libc_start_main(main, argc, argv, run_constructors, finish, loader_finish,
				 stack_end);
}
