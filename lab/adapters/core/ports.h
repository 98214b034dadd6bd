/* SPDX-License-Identifier: MIT */
/* Each device's one port, as the launcher described it in sysfs, and the routes between ports. */
#pragma once

#include "fabric.h"

void port_load(uint32_t device);
/* Takes up a state that the user has written to the port's file in sysfs. */
void port_refresh(uint32_t device);
bool port_state_file_changed(uint32_t device);

bool port_has_gid(const struct port *port, uint32_t index);
/* On RoCE each address is listed twice: for v1, and then for v2. */
static inline bool gid_is_roce_v2(const struct port *port, uint32_t index)
{
	return port->is_ethernet && index % 2;
}

bool gid_is_ipv4(const uint8_t *gid);

/* The device that packets for this address reach, or NULL. */
struct device *route(const struct device *from, const struct ib_uverbs_qp_dest *to);
/* What the kernel checks before it accepts an address. Returns 0 or an errno. */
int address_check(const struct device *from, const struct ib_uverbs_qp_dest *to);
