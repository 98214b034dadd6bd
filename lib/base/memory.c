// SPDX-License-Identifier: MIT
#include "memory.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

int out_of_memory_status = EXIT_FAILURE;

static void *checked(void *memory)
{
	if (!memory)
		errx(out_of_memory_status, "out of memory");
	return memory;
}

void *allocate(size_t size)
{
	return checked(calloc(1, size ?: 1));
}

void *allocate_array(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ?: 1, size));
}

void *duplicate(const void *memory, size_t size)
{
	return memcpy(checked(malloc(size ?: 1)), memory, size);
}

char *duplicate_text(const char *text, size_t longest)
{
	return checked(strndup(text, longest));
}

void *append_element(void *array_address, size_t *count, size_t size)
{
	char **array = array_address;

	/* The room doubles whenever the count is a power of two. */
	if (!(*count & (*count - 1)))
		*array = reallocate(*array, 2 * *count, size);
	return memset(*array + (*count)++ * size, 0, size);
}
