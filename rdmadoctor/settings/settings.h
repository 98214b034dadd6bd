/* SPDX-License-Identifier: MIT */
/* The libraries' settings, each read as its library reads it, against what the host has. */
#pragma once

#include "checkup.h"

/* Sets each port's `choice`. */
void mark_chosen_ports(struct checkup *checkup);
/* The GID, P_Key, MTU and traffic class that a job would use. The GID is NULL if that is none. */
struct port_use job_port_use(const struct checkup *checkup, const struct port *port);
/* env-mismatch, and rdma-unused for a setting that turns RDMA off. */
void check_settings(struct checkup *checkup);
