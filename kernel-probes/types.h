/* SPDX-License-Identifier: MIT */
/*
 * To find one struct, libbpf reads through all the kernel's 100,000 types, and the programs use
 * dozens. So it is given a BTF of just those, which one pass can collect.
 */
#pragma once

#include <bpf/btf.h>

/* Returns a file of the kernel's types that have the names of the object's, or -1. */
int collect_kernel_types(const struct btf *object);
