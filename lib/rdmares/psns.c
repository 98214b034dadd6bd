// SPDX-License-Identifier: MIT
#include "psns.h"

#include <string.h>

#include "constants.h"

bool psns_are_live(const struct rdmares_device *device, const struct rdmares_qp *qp)
{
	/* These answer a query from the driver's copy of the attributes, or have no PSNs. */
	static const char *const frozen[] = { "efa", "irdma", "mana", "usnic", NULL };

	for (size_t i = 0; frozen[i]; i++) {
		if (strcmp(device->driver, frozen[i]) == 0)
			return false;
	}
	if (strcmp(device->protocol, "iw") == 0)
		return false;
	return qp->type == RDMARES_QP_RC || qp->type == RDMARES_QP_UC ||
	       qp->type == RDMARES_QP_UD || qp->type == RDMARES_QP_GSI ||
	       qp->type == RDMARES_QP_XRC_INI;
}
