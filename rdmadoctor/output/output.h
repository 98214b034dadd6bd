/* SPDX-License-Identifier: MIT */
#pragma once

#include "checkup.h"

void print_checkup(struct buf *out, bool colour, const struct checkup *checkup);
void print_checkup_json(struct buf *out, const struct checkup *checkup);
