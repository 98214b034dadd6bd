/* SPDX-License-Identifier: MIT */
/*
 * Files that hold other people's payload, keys or command lines. They are private, and belong to
 * the user who ran sudo.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Creates or empties a file for writing. Returns its descriptor, or -1 and errno. */
int create_output_file(const char *path);
/* The same as a stream. Returns NULL and errno. */
FILE *create_output_stream(const char *path);
/* As `mkdir -p`, which others may be doing too. Returns false and errno, EEXIST if it was there. */
bool create_directories(const char *path, mode_t mode);

/* For a file that the caller has just created. Without sudo, this does nothing. */
void give_to_sudo_user(int fd);
/* The same for a directory that the caller created, and all that is in it. */
void give_tree_to_sudo_user(const char *path);
