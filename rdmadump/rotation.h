/*
 * Creates the files of a rotating capture: out.pcapng becomes out.00001.pcapng and so on. The
 * capture gives up its privileges, so a second process keeps them. All that it can be asked is
 * "next".
 */
#pragma once

#include <stdint.h>

/*
 * Opens a file for writing, unless it is `input`, the file being read ("-" for standard input, or
 * NULL). Returns a descriptor, or says why not and returns a negative errno.
 */
int create_capture(const char *path, const char *input);

struct rotation;

/* With `keep` other than 0, older files are deleted to leave that many. */
struct rotation *rotation_start(const char *path, uint64_t keep, const char *input);
/* Returns as create_capture() does. */
int rotation_next(struct rotation *rotation);
void rotation_end(struct rotation *rotation);
