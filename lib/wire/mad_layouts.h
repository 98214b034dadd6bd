/* SPDX-License-Identifier: MIT */
/* The attributes of the subnet management, subnet administration and performance classes. */
#pragma once

#include "field.h"

/* A table ends with a NULL name. */
struct attribute {
	uint16_t id;
	const char *name;
	const struct field *layout;
};

extern const struct attribute common_attributes[];
extern const struct attribute smp_attributes[];
extern const struct attribute sa_attributes[];
extern const struct attribute perf_attributes[];

extern const struct field smp_header[];
extern const struct field directed_smp_header[];
extern const struct field sa_header[];
