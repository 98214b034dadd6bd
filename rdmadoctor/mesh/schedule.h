/* SPDX-License-Identifier: MIT */
/* Rounds of disjoint pairs, as in a round-robin tournament. Hosts are numbered from 0. */
#pragma once

#include <stdint.h>

#define NO_PARTNER UINT32_MAX
/* Enough for every pair of 16 hosts. */
#define DEFAULT_ROUNDS 15

/* The rounds to run: at most `wanted`, and no more than it takes for every pair to meet. */
uint32_t count_rounds(uint32_t hosts, uint32_t wanted);
/* With an odd number of hosts, one rests in each round. */
uint32_t partner_in_round(uint32_t host, uint32_t round, uint32_t rounds, uint32_t hosts);
