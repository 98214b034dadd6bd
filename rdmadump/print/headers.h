/* SPDX-License-Identifier: MIT */
/* The fields of each header, in any style. */
#pragma once

#include "fields.h"
#include "flows/flows.h"

/* From Ethernet or the LRH up to the BTH. Too many for a line. */
void put_lower_headers(struct fields to, const struct packet *packet);
/* These give a line only what matters most. */
void put_extensions(struct fields to, const struct packet *packet);
void put_mad(struct fields to, const struct packet *packet);
void put_iwarp(struct fields to, const struct packet *packet);
void put_pause(struct fields to, const struct pause *pause);
void put_storage(struct fields to, const struct analysis *analysis);

/* Nothing if there is no sample. Text has no key. */
void put_latency(struct fields to, const char *key, const struct latency *latency);
/* NULL if it is not known. */
const char *application_name(enum application application, enum style style);
