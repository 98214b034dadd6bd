/* SPDX-License-Identifier: MIT */
/* The calls of libucp that the preload hooks, with nothing of UCX behind them. */
#pragma once

#include <stdint.h>

/* `context` is a function without arguments, which creates the worker's queues. */
int8_t ucp_worker_create(void *context, const void *parameters, void **worker);
unsigned int ucp_worker_progress(void *worker);
