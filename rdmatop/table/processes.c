// SPDX-License-Identifier: MIT
#include "table.h"

#define MEMLOCK_WARNING 0.75
#define MEMLOCK_ALARM 0.9

/* Every program grows as it starts. A leak goes on growing, and only that stays marked. */
#define STILL_GROWING_NS (10 * SECOND)

static void mark_if_growing(struct cell *cell, const struct row *row, double growth)
{
	const struct owner *owner = row->item;

	if (growth > 0 && row->snapshot->monotonic_ns - owner->grew_at < STILL_GROWING_NS)
		cell->style = STYLE_WARNING;
}

static void fill_pid(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	if (owner->id.pid)
		cell_number(cell, owner->id.pid, UNIT_ID);
}

static void fill_user(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	if (owner->id.module[0]) {
		cell_string(cell, "kernel");
		cell->style = STYLE_KERNEL;
	} else {
		cell_string(cell, owner->process.user);
	}
}

static void fill_rank(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	if (owner->process.rank != RDMARES_NONE)
		cell_number(cell, owner->process.rank, UNIT_ID);
}

static void fill_state(struct cell *cell, const struct row *row, int argument)
{
	char state = ((const struct owner *)row->item)->process.state;

	if (state)
		buf_char(&cell->text, state);
	if (state == 'T' || state == 't')
		cell->style = STYLE_ALARM;
}

static void fill_count(struct cell *cell, const struct row *row, int kind)
{
	const struct owner *owner = row->item;

	cell_number(cell, (double)owner->lists[kind].count, UNIT_COUNT);
	cell->at_least = owner->incomplete >> kind & 1;
	if (cell->at_least && !owner->lists[kind].count)
		cell->number = NAN;
	mark_if_growing(cell, row, (double)owner_growth(owner, kind));
}

static void fill_address_handles(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	cell_number(cell, known(owner->address_handles), UNIT_COUNT);
	mark_if_growing(cell, row, owner_address_handle_growth(owner));
}

static void fill_errors(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	cell_number(cell, (double)owner->qps_in_error, UNIT_COUNT);
	cell->at_least = owner->hidden_qps;
	if (owner->qps_in_error)
		cell->style = STYLE_ALARM;
	else if (owner->hidden_qps)
		cell->number = NAN;
}

static void fill_losses(struct cell *cell, const struct row *row, int reconnects)
{
	const struct owner *owner = row->item;

	if (owner->has_storage)
		cell_losses(cell, owner->connections_lost, owner->reconnects, reconnects);
}

static void fill_smc(struct cell *cell, const struct row *row, int mode)
{
	const struct owner *owner = row->item;
	size_t count = 0;

	for (size_t i = 0; i < owner->smc_count; i++)
		count += owner->smc[i]->mode == (enum smc_mode)mode;
	if (owner->smc_count)
		cell_number(cell, (double)count, UNIT_COUNT);
	if (count && mode == SMC_MODE_TCP)
		cell->style = STYLE_WARNING;
}

static void fill_registered(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;

	cell_number(cell, known(owner->registered_bytes), UNIT_BYTES);
	cell->at_least = owner->incomplete >> RDMARES_MR & 1;
	mark_if_growing(cell, row, owner_registered_growth(owner));
}

static void fill_limit(struct cell *cell, const struct row *row, int argument)
{
	const struct process *process = &((const struct owner *)row->item)->process;

	if (process->memlock_limit == UNLIMITED || process->memlock_exempt) {
		cell_string(cell, process->memlock_limit == UNLIMITED ? "none" : "exempt");
		cell->number = INFINITY;
		cell->style = STYLE_FAINT;
	} else {
		cell_number(cell, known(process->memlock_limit), UNIT_BYTES);
	}
}

static void fill_limit_use(struct cell *cell, const struct row *row, int argument)
{
	cell_number(cell, owner_memlock_use(row->item), UNIT_PERCENT);
	if (cell->number >= MEMLOCK_WARNING)
		cell->style = cell->number >= MEMLOCK_ALARM ? STYLE_ALARM : STYLE_WARNING;
}

static void cell_growth(struct cell *cell, const struct row *row, double growth, enum unit unit)
{
	cell_number(cell, growth, unit);
	mark_if_growing(cell, row, growth);
	if (growth > 0) {
		buf_char(&cell->text, '+');
		buf_quantity(&cell->text, growth, unit);
	}
}

/* Names the kind that grew most, or else the one that shrank most: "+120MR". */
static void fill_growth(struct cell *cell, const struct row *row, int argument)
{
	static const char *const kinds[RDMARES_KINDS] = {
		[RDMARES_QP] = "QP",	   [RDMARES_CQ] = "CQ",	  [RDMARES_MR] = "MR",
		[RDMARES_PD] = "PD",	   [RDMARES_SRQ] = "SRQ", [RDMARES_CM_ID] = "CM",
		[RDMARES_CONTEXT] = "CTX",
	};
	const struct owner *owner = row->item;
	int most = 0;
	int least = 0;

	for (int kind = 1; kind < RDMARES_KINDS; kind++) {
		if (owner_growth(owner, kind) > owner_growth(owner, most))
			most = kind;
		if (owner_growth(owner, kind) < owner_growth(owner, least))
			least = kind;
	}

	int kind = owner_growth(owner, most) > 0 ? most : least;
	int64_t growth = owner_growth(owner, kind);
	const char *name = kinds[kind];
	double handles = owner_address_handle_growth(owner);

	if (handles > 0 && handles > (double)growth) {
		growth = (int64_t)handles;
		name = "AH";
	}
	cell_growth(cell, row, (double)growth, UNIT_COUNT);
	if (growth < 0)
		buf_int(&cell->text, growth);
	if (growth)
		buf_str(&cell->text, name);
}

static void fill_registered_growth(struct cell *cell, const struct row *row, int argument)
{
	cell_growth(cell, row, owner_registered_growth(row->item), UNIT_BYTES);
}

static void fill_traffic(struct cell *cell, const struct row *row, int which)
{
	cell_traffic(cell, &((const struct owner *)row->item)->traffic, which);
}

static void fill_cgroup(struct cell *cell, const struct row *row, int argument)
{
	const struct process *process = &((const struct owner *)row->item)->process;
	const char *leaf = strrchr(process->cgroup, '/');

	if (process->container[0])
		cell_string(cell, process->container);
	else
		cell_string(cell, leaf && leaf[1] ? leaf + 1 : leaf);
}

/* The command line without its directory, after the process's name if it took another. */
static void fill_command(struct cell *cell, const struct row *row, int argument)
{
	const struct owner *owner = row->item;
	const char *comm = owner->process.comm;
	const char *command = owner->process.command;
	const char *directory_end = memrchr(command, '/', strcspn(command, " "));

	if (!owner->id.pid) {
		buf_owner(&cell->text, owner);
		cell->style = STYLE_KERNEL;
		return;
	}
	if (directory_end)
		command = directory_end + 1;
	if (strncmp(command, comm, strlen(comm)) != 0) {
		cell_string(cell, comm);
		cell_string(cell, command[0] ? ": " : "");
	}
	cell_string(cell, command);
}

static const struct column columns[] = {
	{ "PID", fill_pid },
	{ "USER", fill_user, .rank = 3, .flags = COLUMN_LEFT | COLUMN_NAME },
	{ "RANK", fill_rank, .rank = 1, .flags = COLUMN_OPTIONAL },
	{ "S", fill_state, .rank = 1, .flags = COLUMN_LEFT },
	{ "QP", fill_count, RDMARES_QP },
	{ "ERR", fill_errors, .rank = 6 },
	{ "LOST", fill_losses, false, 1, COLUMN_OPTIONAL },
	{ "RECONN", fill_losses, true, 5, COLUMN_OPTIONAL },
	{ "SMC", fill_smc, SMC_MODE_RDMA, 1, COLUMN_OPTIONAL },
	{ "SMC-TCP", fill_smc, SMC_MODE_TCP, 2, COLUMN_OPTIONAL },
	{ "CQ", fill_count, RDMARES_CQ, 4 },
	{ "MR", fill_count, RDMARES_MR, 1 },
	{ "PD", fill_count, RDMARES_PD, 8 },
	{ "SRQ", fill_count, RDMARES_SRQ, 9 },
	{ "CM", fill_count, RDMARES_CM_ID, 7 },
	{ "AH", fill_address_handles, .rank = 11, .flags = COLUMN_OPTIONAL },
	{ "REG", fill_registered, .rank = 1 },
	{ "LIMIT", fill_limit, .rank = 10 },
	{ "LIM%", fill_limit_use, .rank = 3 },
	{ "GROWTH", fill_growth, .rank = 1 },
	{ "+REG", fill_registered_growth, .rank = 12 },
	{ "SQ/s", fill_traffic, SQ_PACKETS, 2 },
	{ "RQ/s", fill_traffic, RQ_PACKETS, 2 },
	{ "TXB/s", fill_traffic, SENT_BYTES, 1, COLUMN_OPTIONAL },
	{ "RXB/s", fill_traffic, RECEIVED_BYTES, 1, COLUMN_OPTIONAL },
	{ "WCERR", fill_traffic, ERROR_COMPLETIONS, 13, COLUMN_OPTIONAL },
	{ "OLDEST", fill_traffic, OLDEST_SEND, 1, COLUMN_OPTIONAL },
	{ "CGROUP", fill_cgroup, .rank = 14, .flags = COLUMN_LEFT | COLUMN_NAME },
	{ "COMMAND", fill_command, .flags = COLUMN_LEFT },
};

static void list_owners(struct rows *rows, const struct snapshot *snapshot,
			const struct owner *unused)
{
	for (size_t i = 0; i < snapshot->shown_count; i++) {
		const struct owner *owner = snapshot->shown[i];

		rows_add(rows, (struct row){ snapshot, owner, .key = owner->serial });
	}
}

const struct table process_table = TABLE("Processes", columns, list_owners);
