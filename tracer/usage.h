/* SPDX-License-Identifier: MIT */
#pragma once

extern const char usage_text[];
