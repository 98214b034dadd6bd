/* SPDX-License-Identifier: MIT */
/*
 * Redirects other objects' calls to C library functions, through their global offset tables.
 *
 * UCX, libfabric and Open MPI find munmap() and its like with dlsym() and rewrite the code there,
 * so that they also see the calls made inside free(). An exported hook could be found in its place.
 * A redirection leaves dlsym() alone, and ends in whatever they have put into the function.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirection {
	const char *name;
	void *hook;
	void **real;	    /* is set before any call is redirected */
	bool only_if_glibc; /* leave another allocator's function of this name alone */
	bool is_ambiguous;  /* some library other than glibc defines it too */
};

/* Does nothing unless an object has been loaded since the last call. */
void redirect_calls(struct redirection *list, size_t count);
