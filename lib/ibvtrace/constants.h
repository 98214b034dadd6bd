/* SPDX-License-Identifier: MIT */
/* NAME_constants[] for each enum and set of flags in schema/types.def. */
#pragma once

#include "names/cm_reject.h"
#include "names/names.h"

#define TYPE(type, ...) extern const struct name type##_constants[];
#include "schema/types.def"
