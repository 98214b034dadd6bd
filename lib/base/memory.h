/* SPDX-License-Identifier: MIT */
/* Allocation that ends the command when memory is out. Never for a library in another program. */
#pragma once

#include <stddef.h>

#include "count.h"

/* The exit status when memory is out: 1, unless the command sets another. */
extern int out_of_memory_status;

/* These two return zeroed memory. */
void *allocate(size_t size);
void *allocate_array(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);
void *duplicate(const void *memory, size_t size);
char *duplicate_text(const char *text, size_t longest);

/* Appends a zeroed element to an array that has only ever grown this way, and returns it. */
void *append_element(void *array_address, size_t *count, size_t size);
#define APPEND(array, count) ((typeof(array))append_element(&(array), &(count), sizeof(*(array))))
