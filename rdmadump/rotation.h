/* SPDX-License-Identifier: MIT */
/*
 * Creates the files of a rotating capture: out.pcapng becomes out.00001.pcapng and so on. The
 * capture gives up its privileges, so a second process keeps them. All that it can be asked is
 * "next".
 */
#pragma once

#include "options.h"

/*
 * Opens a file for writing, unless it is `input`, the file being read ("-" for standard input, or
 * NULL). Returns a descriptor, or says why not and returns a negative errno.
 */
int create_capture(const char *path, const char *input);

struct rotation;

struct rotation *rotation_start(const struct options *options);
/* The last file must have been closed. `time` may go into the name. Returns as create_capture(). */
int rotation_next(struct rotation *rotation, uint64_t time);
/* Waits for the commands of -z. Returns false if one failed. */
bool rotation_end(struct rotation *rotation);
