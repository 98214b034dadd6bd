/* SPDX-License-Identifier: MIT */
/*
 * Small named values that the ranks of one run share: files in a directory, or entries that rank 0
 * serves over TCP. Nothing here waits for a value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "text/buf.h"

#define LONGEST_KEY 63
#define LARGEST_VALUE (64 << 20)

/* A rank exits with a message if it loses the store. */
struct store {
	const char *place; /* for messages */
	void (*put)(struct store *store, const char *key, const void *value, size_t size);
	/* Replaces the contents of `value`. Returns false if the key is not there. */
	bool (*get)(struct store *store, const char *key, struct buf *value);
	/* NULL if the keys vanish with the run anyway. */
	void (*remove)(struct store *store, const char *key);
	/* Removes the keys that start with `prefix`, unless it is NULL, and leaves the store. */
	void (*close)(struct store *store, const char *prefix);
};

/* `run` tells this run from others that use the same directory or address. */
struct store *open_directory_store(const char *parent, uint64_t run);
/* The others keep trying to connect until the monotonic `deadline`. */
struct store *open_tcp_store(const char *host, const char *port, uint64_t run, bool serves,
			     uint64_t deadline);
