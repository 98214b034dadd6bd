/* SPDX-License-Identifier: MIT */
/*
 * flight -o DIR. The flight recorders are files in memory: in DIR if that is on a tmpfs, and
 * otherwise in /dev/shm. Then a collector process keeps a link to each in DIR, and replaces the
 * link with a copy when the process dies. So only the collector ever waits for DIR.
 */
#pragma once

/* Prepares DIR and the environment, for the program that this process is about to become. */
void collector_start(const char *directory);

/* Copies the files of dead processes whose collector was killed with them. */
void collect_leftovers(const char *directory);
