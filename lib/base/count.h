/* SPDX-License-Identifier: MIT */
#pragma once

/* The number of elements of an array. */
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
