/* SPDX-License-Identifier: MIT */
/* Passing signals on, so that CMD gets each just as often as it would without us. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct witness {
	pid_t pid;
	int socket; /* -1 if there is no witness */
};

struct signals {
	int fd; /* readable when a signal has come */
	sigset_t ignored;
	struct witness in_group;
	struct witness outside;
	int stop_pending; /* SIGTSTP or the like, which stops us once it has stopped CMD */
	pid_t lone_sender;
	uint64_t lone_at; /* when that process last signalled us alone */
};

/* What CMD must inherit as it would have without us. */
struct signal_state {
	sigset_t mask;
	struct sigaction on_child;
};

/* Blocks all signals in this thread. Any other thread must have been started with them blocked. */
void signals_open(struct signals *signals, struct signal_state *before);
void signals_restore(const struct signal_state *before);

/* Should we be killed, a witness removes `socket_path`. */
void signals_start_witnesses(struct signals *signals, const char *socket_path);
void signals_stop_witnesses(struct signals *signals);
bool signals_is_witness(const struct signals *signals, pid_t pid);

/* Returns a signal that asks us to stop, or 0. `command` is CMD's pid while it runs, or 0. */
int signals_pass_on(struct signals *signals, pid_t command);

/* Keeps the signals that come before signals_open() for it. Only if no CMD can inherit that. */
void signals_hold(void);
