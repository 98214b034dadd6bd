#include "balance.h"

#define REMEMBERED 64
#define LEAST_TURNS 3

struct standing balance_standing(const struct balance *balance)
{
	/* The first changes are those of start-up. */
	uint64_t count = balance->changes - balance->changes / 3;
	int level = 0;
	int lowest = 0;
	int highest = 0;
	int rises = 0;
	int turns = 0;

	count = count < REMEMBERED ? count : REMEMBERED;
	for (uint64_t i = 0; i < count; i++) {
		bool rose = balance->history >> i & 1;

		level += rose ? -1 : 1;
		lowest = level < lowest ? level : lowest;
		highest = level > highest ? level : highest;
		rises += rose;
		turns += i && rose != (balance->history >> (i - 1) & 1);
	}

	/* The last run of changes may be the hang's, and is no drift. */
	uint64_t run = __builtin_ctzll(
		(balance->history & 1 ? ~balance->history : balance->history) | 1ULL << 63);
	int64_t drift =
		2 * rises - (int64_t)count + (balance->history & 1 ? -(int64_t)run : (int64_t)run);

	if (turns < LEAST_TURNS || 6 * (drift < 0 ? -drift : drift) > (int64_t)count + 6)
		return (struct standing){ 0 };
	return (struct standing){ -lowest, highest, (int)(balance->level - balance->usual),
				  2 * balance->support > balance->total };
}
