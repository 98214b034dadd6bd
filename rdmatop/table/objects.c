// SPDX-License-Identifier: MIT
/* The tables of one owner's objects. */
#include "rdmares/constants.h"
#include "table.h"

enum number {
	ID,
	PDN,
	LQPN,
	RQPN,
	SQ_PSN,
	RQ_PSN,
	CM_LQPN,
	CQ_ENTRIES,
	CQ_USERS,
};

static uint64_t number_of(const struct rdmares_object *object, enum number which)
{
	const struct rdmares_qp *qp = &object->qp;

	/* A QP is given its peer and each PSN on its way to RTS; until then they mean nothing. */
	switch (which) {
	case PDN:
		return object->pdn;
	case LQPN:
		return qp->lqpn;
	case RQPN:
		return qp->state >= RDMARES_QP_RTR ? qp->rqpn : RDMARES_NONE;
	case SQ_PSN:
		return qp->state >= RDMARES_QP_RTS ? qp->sq_psn : RDMARES_NONE;
	case RQ_PSN:
		return qp->state >= RDMARES_QP_RTR ? qp->rq_psn : RDMARES_NONE;
	case CM_LQPN:
		return object->cm_id.lqpn;
	case CQ_ENTRIES:
		return object->cq.entries;
	case CQ_USERS:
		return object->cq.users;
	default:
		return object->id;
	}
}

static void fill_number(struct cell *cell, const struct row *row, int which)
{
	uint64_t number = number_of(row->item, which);

	if (number != RDMARES_NONE)
		cell_number(cell, (double)number, UNIT_ID);
}

static void fill_device(struct cell *cell, const struct row *row, int argument)
{
	const struct rdmares_object *object = row->item;

	cell_string(cell, snapshot_device_name(row->snapshot, object));
	if (object->port) {
		buf_char(&cell->text, '/');
		buf_uint(&cell->text, object->port);
	}
}

static void fill_qp_type(struct cell *cell, const struct row *row, int argument)
{
	const struct rdmares_object *object = row->item;

	buf_enum(&cell->text, rdmares_qp_types, object->qp.type);
}

static void fill_qp_state(struct cell *cell, const struct row *row, int argument)
{
	uint8_t state = ((const struct rdmares_object *)row->item)->qp.state;

	if (state != RDMARES_QP_STATE_UNKNOWN)
		buf_enum(&cell->text, rdmares_qp_states, state);
	if (state == RDMARES_QP_RTS)
		cell->style = STYLE_GOOD;
	else if (state == RDMARES_QP_ERR || state == RDMARES_QP_SQE)
		cell->style = STYLE_ALARM;
}

static void fill_peer_address(struct cell *cell, const struct row *row, int argument)
{
	const struct qp *qp = snapshot_qp(row->snapshot, row->item);

	if (qp->cm_id)
		buf_address(&cell->text, &qp->cm_id->cm_id.destination);
}

static void fill_local_peer(struct cell *cell, const struct row *row, int argument)
{
	const struct qp *qp = snapshot_qp(row->snapshot, row->item);

	if (!qp->peer)
		return;
	/* The mark comes first, where a narrow column cannot cut it off. */
	if (!qp->peer_is_certain)
		buf_char(&cell->text, '?');
	buf_owner(&cell->text, snapshot_owner(row->snapshot, &qp->peer->owner));
}

static void fill_traffic(struct cell *cell, const struct row *row, int which)
{
	cell_traffic(cell, snapshot_traffic(row->snapshot, row->item), which);
}

static void fill_length(struct cell *cell, const struct row *row, int unit)
{
	const struct rdmares_object *object = row->item;

	cell_number(cell, (double)object->mr.length, unit);
	if (object->mr.length == RDMARES_IMPLICIT_MR)
		cell_string(cell, "implicit");
}

static void fill_key(struct cell *cell, const struct row *row, int remote)
{
	const struct rdmares_mr *mr = &((const struct rdmares_object *)row->item)->mr;

	if (mr->has_keys)
		cell_number(cell, remote ? mr->rkey : mr->lkey, UNIT_KEY);
}

static void fill_cm_state(struct cell *cell, const struct row *row, int argument)
{
	uint8_t state = ((const struct rdmares_object *)row->item)->cm_id.state;

	buf_enum(&cell->text, rdmares_cm_states, state);
	if (state == RDMARES_CM_LISTEN)
		cell->style = STYLE_GOOD;
}

static void fill_port_space(struct cell *cell, const struct row *row, int argument)
{
	const struct rdmares_object *object = row->item;

	buf_enum(&cell->text, rdmares_port_spaces, object->cm_id.port_space);
}

static void fill_cm_address(struct cell *cell, const struct row *row, int remote)
{
	const struct rdmares_cm_id *cm_id = &((const struct rdmares_object *)row->item)->cm_id;

	if (!remote || cm_id->state != RDMARES_CM_LISTEN)
		buf_address(&cell->text, remote ? &cm_id->destination : &cm_id->source);
}

static const struct column qp_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "LQPN", fill_number, LQPN },
	{ "TYPE", fill_qp_type, .rank = 1, .flags = COLUMN_LEFT },
	{ "STATE", fill_qp_state, .flags = COLUMN_LEFT },
	{ "PDN", fill_number, PDN, 12 },
	{ "SQ-PSN", fill_number, SQ_PSN, 8 },
	{ "RQ-PSN", fill_number, RQ_PSN, 8 },
	{ "SQ/s", fill_traffic, SQ_PACKETS, 2 },
	{ "RQ/s", fill_traffic, RQ_PACKETS, 2 },
	{ "TXB/s", fill_traffic, SENT_BYTES, 1, COLUMN_OPTIONAL },
	{ "RXB/s", fill_traffic, RECEIVED_BYTES, 1, COLUMN_OPTIONAL },
	{ "SEND/s", fill_traffic, SENT_REQUESTS, 10, COLUMN_OPTIONAL },
	{ "RECV/s", fill_traffic, RECEIVED_REQUESTS, 10, COLUMN_OPTIONAL },
	{ "TXB", fill_traffic, SENT_TOTAL, 11, COLUMN_OPTIONAL },
	{ "RXB", fill_traffic, RECEIVED_TOTAL, 11, COLUMN_OPTIONAL },
	{ "SQ-USED", fill_traffic, SQ_OCCUPANCY, 1, COLUMN_OPTIONAL },
	{ "RQ-USED", fill_traffic, RQ_OCCUPANCY, 9, COLUMN_OPTIONAL },
	{ "WCERR", fill_traffic, ERROR_COMPLETIONS, 7, COLUMN_OPTIONAL },
	{ "OLDEST", fill_traffic, OLDEST_SEND, 1, COLUMN_OPTIONAL },
	{ "RQPN", fill_number, RQPN, 2 },
	{ "PEER", fill_peer_address, .rank = 3, .flags = COLUMN_LEFT },
	{ "LOCAL-PEER", fill_local_peer, .flags = COLUMN_LEFT },
};

static const struct column mr_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "MRN", fill_number, ID },
	{ "SIZE", fill_length, UNIT_BYTES },
	{ "BYTES", fill_length, UNIT_COUNT, 3 },
	{ "LKEY", fill_key, false, 1 },
	{ "RKEY", fill_key, true, 1 },
	{ "PDN", fill_number, PDN },
};

static const struct column cq_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "CQN", fill_number, ID },
	{ "ENTRIES", fill_number, CQ_ENTRIES },
	{ "USERS", fill_number, CQ_USERS },
};

static const struct column cm_id_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "CM-IDN", fill_number, ID, 3 },
	{ "STATE", fill_cm_state, .flags = COLUMN_LEFT },
	{ "SPACE", fill_port_space, .rank = 2, .flags = COLUMN_LEFT },
	{ "LQPN", fill_number, CM_LQPN, 1 },
	{ "LOCAL", fill_cm_address, false, .flags = COLUMN_LEFT },
	{ "PEER", fill_cm_address, true, .flags = COLUMN_LEFT },
};

static const struct column listener_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "CM-IDN", fill_number, ID },
	{ "STATE", fill_cm_state, .flags = COLUMN_LEFT },
	{ "SPACE", fill_port_space, .flags = COLUMN_LEFT },
	{ "ADDRESS", fill_cm_address, false, .flags = COLUMN_LEFT },
};

static void add_object(struct rows *rows, const struct snapshot *snapshot,
		       const struct rdmares_object *object)
{
	uint64_t key = (uint64_t)object->device << 32 | object->id;

	rows_add(rows, (struct row){ snapshot, object, .key = key });
}

static void add_all(struct rows *rows, const struct snapshot *snapshot,
		    const struct object_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		add_object(rows, snapshot, list->objects[i]);
}

static void add_cm_ids(struct rows *rows, const struct snapshot *snapshot,
		       const struct owner *owner, bool listening)
{
	const struct object_list *list = &owner->lists[RDMARES_CM_ID];

	for (size_t i = 0; i < list->count; i++) {
		if ((list->objects[i]->cm_id.state == RDMARES_CM_LISTEN) == listening)
			add_object(rows, snapshot, list->objects[i]);
	}
}

static void list_qps(struct rows *rows, const struct snapshot *snapshot, const struct owner *owner)
{
	add_all(rows, snapshot, &owner->lists[RDMARES_QP]);
}

static void list_mrs(struct rows *rows, const struct snapshot *snapshot, const struct owner *owner)
{
	add_all(rows, snapshot, &owner->lists[RDMARES_MR]);
}

static void list_cqs(struct rows *rows, const struct snapshot *snapshot, const struct owner *owner)
{
	add_all(rows, snapshot, &owner->lists[RDMARES_CQ]);
}

static void list_listeners(struct rows *rows, const struct snapshot *snapshot,
			   const struct owner *owner)
{
	add_cm_ids(rows, snapshot, owner, true);
}

static void list_connections(struct rows *rows, const struct snapshot *snapshot,
			     const struct owner *owner)
{
	add_cm_ids(rows, snapshot, owner, false);
}

/* A row's `index` is how many MRs there are on its item's device. */
static void list_mr_sums(struct rows *rows, const struct snapshot *snapshot,
			 const struct owner *owner)
{
	const struct object_list *mrs = &owner->lists[RDMARES_MR];

	for (size_t i = 0; i < mrs->count; i++) {
		uint64_t key = mrs->objects[i]->device;
		size_t at = 0;

		while (at < rows->count && rows->items[at].key != key)
			at++;
		if (at == rows->count)
			rows_add(rows, (struct row){ snapshot, mrs->objects[i], .key = key });
		rows->items[at].index++;
	}
}

static void fill_mr_count(struct cell *cell, const struct row *row, int argument)
{
	cell_number(cell, (double)row->index, UNIT_COUNT);
}

static const struct column mr_sum_columns[] = {
	{ "DEVICE", fill_device, .flags = COLUMN_LEFT },
	{ "MRS", fill_mr_count },
};

const struct table mr_table = TABLE("MRs", mr_columns, list_mrs);
const struct table mr_sum_table = TABLE("MRs", mr_sum_columns, list_mr_sums);

const struct table *const owner_tables[] = {
	&(const struct table)TABLE("QPs", qp_columns, list_qps),
	&mr_table,
	&(const struct table)TABLE("CQs", cq_columns, list_cqs),
	&(const struct table)TABLE("Listeners", listener_columns, list_listeners),
	&(const struct table)TABLE("Connections", cm_id_columns, list_connections),
	&smc_table,
	NULL,
};
