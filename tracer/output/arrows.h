/* SPDX-License-Identifier: MIT */
/* The timeline's arrows, from each send on an RC QP to the completion of its receive. */
#pragma once

#include "trace_events.h"

/* `arrows` holds those of a QP's sends whose receives have yet to complete. */
void start_arrow(struct list *arrows, const struct step *post);
/* `arrows` is that of the peer of the QP that has received. */
void end_arrow(struct trace_file *file, struct list *arrows, const struct step *completion);
void drop_arrows(struct list *arrows);
