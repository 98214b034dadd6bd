/* SPDX-License-Identifier: MIT */
/* What our code uses and glibc 2.28 lacks. The portable build includes this in every file. */
#pragma once

#ifndef __ASSEMBLER__
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <semaphore.h>
#include <sys/types.h>
#include <time.h>

#if !__GLIBC_PREREQ(2, 30)
/* These have the same number on every architecture. */
#define SYS_pidfd_open 434
#define SYS_close_range 436

pid_t gettid(void);
void closefrom(int lowest);
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until);
int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until);
const char *sigabbrev_np(int number);
const char *strerrorname_np(int number);
const char *strerrordesc_np(int number);
#endif
#endif
