// SPDX-License-Identifier: MIT
/* The table of connections by peer. */
#include "base/map.h"
#include "rdmares/storage.h"
#include "table.h"

enum field {
	PEER,
	CONNECTIONS,
	LOST,
	RECONNECTS,
	WAITING,
	SERVES,
	OWNER,
};

void cell_losses(struct cell *cell, uint64_t lost, uint64_t reconnects, bool of_reconnects)
{
	cell_number(cell, (double)(of_reconnects ? reconnects : lost), UNIT_COUNT);
	if (!of_reconnects && lost)
		cell->style = reconnects < lost ? STYLE_ALARM : STYLE_WARNING;
}

static void fill(struct cell *cell, const struct row *row, int field)
{
	const struct peer *peer = row->item;

	if (field == OWNER)
		buf_owner(&cell->text, snapshot_owner(row->snapshot, &peer->owner));
	else if (field == PEER)
		buf_peer(&cell->text, peer);
	else if (field == CONNECTIONS)
		cell_number(cell, (double)peer->connections, UNIT_COUNT);
	else if (field == WAITING)
		cell_number(cell, known(peer->waiting_ns), UNIT_NANOSECONDS);
	else if (field == SERVES)
		cell_string(cell, peer->serves);
	else if (peer->is_storage)
		cell_losses(cell, peer->lost, peer->reconnects, field == RECONNECTS);
	if (field == WAITING && cell->number >= STALLED_NS)
		cell->style = STYLE_ALARM;
}

static const struct column columns[] = {
	{ "OWNER", fill, OWNER, .flags = COLUMN_LEFT | COLUMN_NAME },
	{ "CONNS", fill, CONNECTIONS },
	{ "LOST", fill, LOST, 1, COLUMN_OPTIONAL },
	{ "RECONN", fill, RECONNECTS, 2, COLUMN_OPTIONAL },
	{ "WAITING", fill, WAITING, 1, COLUMN_OPTIONAL },
	{ "SERVES", fill, SERVES, 3, COLUMN_OPTIONAL | COLUMN_LEFT | COLUMN_NAME },
	{ "PEER", fill, PEER, .flags = COLUMN_LEFT },
};

static void list_peers(struct rows *rows, const struct snapshot *snapshot,
		       const struct owner *unused)
{
	for (size_t i = 0; i < snapshot->peer_count; i++) {
		const struct peer *peer = &snapshot->peers[i];
		struct sockaddr_in6 address = rdmares_widen(&peer->address);
		uint64_t key =
			hash_mix(snapshot_owner(snapshot, &peer->owner)->serial, address.sin6_port);

		for (size_t word = 0; word < COUNT(address.sin6_addr.s6_addr32); word++)
			key = hash_mix(key, address.sin6_addr.s6_addr32[word]);
		rows_add(rows, (struct row){ snapshot, peer, .key = key });
	}
}

const struct table peer_table = TABLE("Peers", columns, list_peers);
