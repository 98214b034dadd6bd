// SPDX-License-Identifier: MIT
/* Linked into each of our portable binaries, and hidden there. */
#include "missing.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NANOSECONDS 1000000000L

/* The build lists the names, from the C library's headers. */
#define NAMED(name) [name] = #name,
#ifndef ERRNO_NAMES
#define ERRNO_NAMES NAMED(EPERM)
#define SIGNAL_NAMES NAMED(SIGHUP)
#endif

pid_t gettid(void)
{
	return (pid_t)syscall(SYS_gettid);
}

void closefrom(int lowest)
{
	if (!syscall(SYS_close_range, lowest, ~0U, 0))
		return;
	for (long fd = lowest, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++)
		close((int)fd);
}

static struct timespec on_wall_clock(clockid_t clock, const struct timespec *until)
{
	struct timespec now;
	struct timespec wall;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &wall);

	long ns = (wall.tv_sec + until->tv_sec - now.tv_sec) * NANOSECONDS + wall.tv_nsec +
		  until->tv_nsec - now.tv_nsec;

	return (struct timespec){ ns / NANOSECONDS, ns % NANOSECONDS };
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
	struct timespec wall = on_wall_clock(clock, until);

	return sem_timedwait(semaphore, &wall);
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until)
{
	struct timespec wall = on_wall_clock(clock, until);

	return pthread_mutex_timedlock(mutex, &wall);
}

const char *sigabbrev_np(int number)
{
	static const char *const names[] = { SIGNAL_NAMES };

	return (size_t)number < sizeof(names) / sizeof(*names) && names[number] ?
		       names[number] + strlen("SIG") :
		       NULL;
}

const char *strerrorname_np(int number)
{
	static const char *const names[] = { "0", ERRNO_NAMES };

	return (size_t)number < sizeof(names) / sizeof(*names) ? names[number] : NULL;
}

const char *strerrordesc_np(int number)
{
	return strerrorname_np(number) ? strerror(number) : NULL;
}
