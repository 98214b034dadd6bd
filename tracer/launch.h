/* SPDX-License-Identifier: MIT */
/* Running a program with the preload library. */
#pragma once

/*
 * The path of one of our modules, such as "libibvtrace.so", installed or at `in_build` below the
 * build directory. Exits if it is missing.
 */
char *module_path(const char *name, const char *in_build);

/* Says so if the program is one that the loader will not preload into. */
void launch_check(const char *program);

/* Adds a library for the program to load, after ours. */
void launch_preload(const char *library);

/* Returns only if the program cannot be run, having said why: with the status to exit with. */
int launch_exec(char *const *argv);

/* The status to exit with after a child's. If a signal ended the child, it ends us too. */
int exit_status_of(int wait_status);
