// SPDX-License-Identifier: MIT
#include "schedule.h"

/* The hosts that sit in the circle. With an even number, the last sits outside it. */
static uint32_t circle_size(uint32_t hosts)
{
	return hosts % 2 ? hosts : hosts - 1;
}

uint32_t count_rounds(uint32_t hosts, uint32_t wanted)
{
	if (hosts < 2)
		return 0;
	return wanted < circle_size(hosts) ? wanted : circle_size(hosts);
}

/*
 * In each round, the hosts whose numbers have a certain sum meet. The sums 0 and 1 chain all hosts
 * together, so that a split fabric cannot pass. The others are spread out, so that each host meets
 * both near and distant ones, and with them every level of the switches.
 */
uint32_t partner_in_round(uint32_t host, uint32_t round, uint32_t rounds, uint32_t hosts)
{
	uint64_t circle = circle_size(hosts);
	uint64_t sum = round < 2 ? round : 1 + (round - 1) * (circle - 1) / (rounds - 1);
	uint64_t unpaired = sum * (circle + 1) / 2 % circle;

	if (host == circle)
		return unpaired;
	if (host == unpaired)
		return circle < hosts ? circle : NO_PARTNER;
	return (sum + circle - host) % circle;
}
