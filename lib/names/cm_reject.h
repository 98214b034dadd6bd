/* SPDX-License-Identifier: MIT */
/* Why the communication manager refused a connection: IBA volume 1, 12.6.7.2. */
#pragma once

#include "names.h"

/* The kernel's names, without "IB_CM_REJ_". */
extern const struct name cm_reject_names[];

/* One line for a person, with no full stop; NULL if the reason is unknown. */
const char *cm_reject_meaning(unsigned int reason);
