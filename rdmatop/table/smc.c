// SPDX-License-Identifier: MIT
/* The table of one owner's SMC connections. */
#include "table.h"

enum field {
	WAY,
	DEVICE,
	LOCAL,
	PEER,
	REASON,
};

static void fill(struct cell *cell, const struct row *row, int field)
{
	const struct smc_socket *socket = row->item;

	if (field == WAY)
		cell_string(cell, socket->mode == SMC_MODE_RDMA ? "RDMA" : "TCP");
	else if (field == DEVICE)
		cell_string(cell, socket->device);
	else if (field == LOCAL)
		buf_smc_address(&cell->text, &socket->local, socket->local_port);
	else if (field == PEER)
		buf_smc_address(&cell->text, &socket->remote, socket->remote_port);
	else if (socket->mode == SMC_MODE_TCP)
		cell_string(cell, smc_reason_text(socket->peer_reason ?: socket->reason));
	if (field == WAY && socket->mode == SMC_MODE_TCP)
		cell->style = STYLE_WARNING;
}

static const struct column columns[] = {
	{ "SMC", fill, WAY, .flags = COLUMN_LEFT },
	{ "DEVICE", fill, DEVICE, 1, COLUMN_LEFT },
	{ "LOCAL", fill, LOCAL, 2, COLUMN_LEFT },
	{ "PEER", fill, PEER, .flags = COLUMN_LEFT },
	{ "REASON", fill, REASON, .flags = COLUMN_LEFT | COLUMN_OPTIONAL },
};

static void list_connections(struct rows *rows, const struct snapshot *snapshot,
			     const struct owner *owner)
{
	for (size_t i = 0; owner && i < owner->smc_count; i++)
		rows_add(rows,
			 (struct row){ snapshot, owner->smc[i], .key = owner->smc[i]->inode });
}

const struct table smc_table = TABLE("SMC", columns, list_connections);
