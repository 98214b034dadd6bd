/* SPDX-License-Identifier: MIT */
/* What frames.c and stacks.c, which implement symbols.h, need of each other. */
#pragma once

#include "symbols.h"

/* For a place that names no stack. */
const struct call_site *frame_site(const struct process *process, struct place place);

void stacks_learn(const struct process *process, const call_stack_event *event);
const struct call_site *stack_site(const struct process *process, struct place place);
void stacks_free(void);
