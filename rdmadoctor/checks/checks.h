/* SPDX-License-Identifier: MIT */
/* Each check adds its findings to the checkup's report. examine() calls them in this order. */
#pragma once

#include "checkup.h"

void sample_counters(struct checkup *checkup);

/* These three decide which devices are open, and which are usable. */
void check_process(struct checkup *checkup);
void check_access(struct checkup *checkup);
void check_providers(struct checkup *checkup);

void check_memlock(struct checkup *checkup);
void check_transfers(struct checkup *checkup);
void check_links(struct checkup *checkup);
void check_roce(struct checkup *checkup);
void check_pcie(struct checkup *checkup);
void check_gpu_direct(struct checkup *checkup);
void check_counters(struct checkup *checkup);
