/* SPDX-License-Identifier: MIT */
/* The main() of every Check program: a test file only defines add_tests(). */
#pragma once

#include <check.h>

void add_tests(TCase *tests);
