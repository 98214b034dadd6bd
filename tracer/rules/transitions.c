// SPDX-License-Identifier: MIT
/*
 * qp-bad-transition, qp-attr-missing and qp-attr-forbidden: what ibv_modify_qp() takes.
 * The required bits are in ibv_modify_qp(3). The allowed ones are in no man page: see
 * qp_state_table and ib_modify_qp_is_ok() in Linux, drivers/infiniband/core/verbs.c.
 */
#include "base/memory.h"
#include "checks.h"

enum {
	UD = 1 << IBV_QPT_UD,
	UC = 1 << IBV_QPT_UC,
	RC = 1 << IBV_QPT_RC,
	RAW = 1 << IBV_QPT_RAW_PACKET,
	XRC_SEND = 1 << IBV_QPT_XRC_SEND,
	XRC_RECV = 1 << IBV_QPT_XRC_RECV,
	RELIABLE = RC | XRC_SEND | XRC_RECV,
	CONNECTED = RELIABLE | UC,
	ANY = CONNECTED | UD | RAW,
};

#define FROM(state) (1U << IBV_QPS_##state)
#define TO(state) IBV_QPS_##state
#define PATH (IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS)
#define RETRIES (IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RUNNING (FROM(RTR) | FROM(RTS) | FROM(SQD))

/* A transition is allowed if some row has it. It takes the bits of all the rows that fit. */
static const struct row {
	unsigned int from;
	int to;
	unsigned int types;
	uint32_t required;
	uint32_t optional;
} rows[] = {
	{ ~0U, TO(RESET), ANY },
	{ ~FROM(RESET), TO(ERR), ANY },

	{ FROM(RESET), TO(INIT), ANY, IBV_QP_PORT },
	{ FROM(RESET), TO(INIT), UD, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ FROM(RESET), TO(INIT), CONNECTED, IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS },
	{ FROM(INIT), TO(INIT), UD, 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY },
	{ FROM(INIT), TO(INIT), CONNECTED, 0,
	  IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS },

	{ FROM(INIT), TO(RTR), UD, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ FROM(INIT), TO(RTR), CONNECTED,
	  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN, PATH | IBV_QP_PKEY_INDEX },
	{ FROM(INIT), TO(RTR), RC | XRC_RECV, RESPONDER },

	{ FROM(RTR), TO(RTS), UD | CONNECTED, IBV_QP_SQ_PSN },
	{ FROM(RTR), TO(RTS), RELIABLE, IBV_QP_TIMEOUT },
	{ FROM(RTR), TO(RTS), RC | XRC_SEND, RETRIES },
	{ RUNNING | FROM(SQE), TO(RTS), UD, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY },
	{ RUNNING, TO(RTS), CONNECTED, 0, IBV_QP_CUR_STATE | PATH | IBV_QP_PATH_MIG_STATE },
	{ RUNNING, TO(RTS), RC | XRC_RECV, 0, IBV_QP_MIN_RNR_TIMER },
	{ FROM(RTR) | FROM(RTS), TO(RTS), RAW, 0, IBV_QP_RATE_LIMIT },
	{ FROM(SQE), TO(RTS), UC, 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS },

	{ FROM(RTS), TO(SQD), UD | CONNECTED, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ FROM(SQD), TO(SQD), UD, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ FROM(SQD), TO(SQD), CONNECTED, 0,
	  IBV_QP_AV | PATH | IBV_QP_PKEY_INDEX | IBV_QP_PATH_MIG_STATE },
	{ FROM(SQD), TO(SQD), RELIABLE, 0, IBV_QP_PORT | IBV_QP_TIMEOUT },
	{ FROM(SQD), TO(SQD), RC | XRC_SEND, 0, RETRIES },
	{ FROM(SQD), TO(SQD), RC | XRC_RECV, 0, RESPONDER },
};

struct transition {
	int from;
	int to;
	bool allowed;
	uint32_t required;
	uint32_t optional;
};

static struct transition look_up(int from, int to, int type)
{
	struct transition transition = { from, to, .optional = IBV_QP_STATE };

	for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
		if (!(row->from >> from & 1) || row->to != to)
			continue;
		transition.allowed = true;
		if (row->types >> type & 1) {
			transition.required |= row->required;
			transition.optional |= row->optional;
		}
	}
	return transition;
}

static const char *the_state(int state)
{
	return the_enum(qp_state_constants, state);
}

/* As they are spelled in a program. */
static const char *the_bits(uint32_t mask)
{
	struct buf *out = phrase_buffer();

	for (uint32_t bit = 1; bit; bit <<= 1) {
		const char *name = name_of(qp_mask_constants, bit);

		if (mask & bit && name)
			buf_printf(out, "%sIBV_QP_%s", out->length ? " | " : "", name);
		else if (mask & bit)
			buf_printf(out, "%s%#x", out->length ? " | " : "", bit);
	}
	return out->length ? buf_text(out) : "nothing";
}

static struct finding *bad_transition(struct rules *rules, const struct step *step,
				      const struct transition *transition)
{
	struct finding *finding = about_call(rules, RULE_QP_BAD_TRANSITION, step);
	const struct qp *qp = step->qp;
	int from = transition->from;

	if (record_has(step->record, IBV_QP_STATE))
		set_message(finding, "a QP cannot go from %s to %s", the_state(from),
			    the_state(transition->to));
	else
		set_message(
			finding,
			"the mask lacks IBV_QP_STATE, and a QP in %s cannot be modified without it",
			the_state(from));
	if (from == qp->state)
		add_detail(finding, "state", "%s, %s %s", the_state(from),
			   qp->state_set.time == qp->object.created.time ? "as it was created" :
									   "set",
			   the_caller(&qp->object, qp->state_set, step->process));
	else if (from == IBV_QPS_ERR && qp->failed_at)
		add_detail(finding, "state", "ERR, where the QP went by itself when it failed");
	if (from < IBV_QPS_RTS && transition->to > from + 1 && transition->to <= IBV_QPS_RTS)
		set_fix(finding, "go one state at a time, RESET, INIT, RTR, RTS: next is %s",
			the_state(from + 1));
	else if (!record_has(step->record, IBV_QP_STATE))
		set_fix(finding, "add IBV_QP_STATE to the mask, and set qp_state");
	else
		set_fix(finding,
			"to set a QP up again, move it to RESET and then to INIT, RTR and RTS");
	return finding;
}

static struct finding *bad_mask(struct rules *rules, const struct step *step,
				const struct transition *transition, uint32_t missing,
				uint32_t extra)
{
	struct finding *finding =
		about_call(rules, missing ? RULE_QP_ATTR_MISSING : RULE_QP_ATTR_FORBIDDEN, step);
	const char *what = phrase("moving a%s %s QP from %s to %s",
				  step->qp->type == IBV_QPT_UD || step->qp->type == IBV_QPT_UC ||
						  step->qp->type == IBV_QPT_RAW_PACKET ?
					  "" :
					  "n",
				  the_enum(qp_type_constants, step->qp->type),
				  the_state(transition->from), the_state(transition->to));

	if (missing)
		set_message(finding, "%s needs %s", what, the_bits(missing));
	else
		set_message(finding, "%s does not take %s", what, the_bits(extra));
	add_detail(finding, "given", "%s",
		   the_bits(((const ibv_modify_qp_event *)step->record)->attr_mask));
	add_detail(finding, "required", "%s", the_bits(transition->required | IBV_QP_STATE));
	if (extra)
		add_detail(finding, "optional", "%s",
			   the_bits(transition->optional & ~IBV_QP_STATE));
	if (missing && extra)
		set_fix(finding, "add %s to the mask and set its fields; take out %s",
			the_bits(missing), the_bits(extra));
	else if (missing)
		set_fix(finding, "add %s to the mask, and set the matching field",
			the_bits(missing));
	else
		set_fix(finding, "take %s out of the mask", the_bits(extra));
	return finding;
}

/* The bits fit the next step of the usual way up, but the mask does not say to take it. */
static bool forgot_state(const struct step *step, int from, uint32_t mask)
{
	if (mask & IBV_QP_STATE || from >= IBV_QPS_RTS)
		return false;

	struct transition next = look_up(from, from + 1, step->qp->type);

	return next.required && (mask & next.required) == next.required;
}

struct finding *explain_transition(struct rules *rules, const struct step *step)
{
	const ibv_modify_qp_event *event = (const void *)step->record;
	const struct qp *qp = step->qp;

	/* iWARP drivers have a state machine of their own. */
	if (step->info->like != EVENT_ibv_modify_qp || !qp || !qp_is_known(qp) ||
	    is_on_iwarp(&qp->object) || (call_error(step) != EINVAL && !step->thread->firmware))
		return NULL;

	/*
	 * The vendors' types and DEVX go through the same states, but with attributes of their own.
	 */
	bool masks_known = (unsigned int)qp->type <= IBV_QPT_XRC_RECV && ANY >> qp->type & 1 &&
			   !(step->info->classes & CLASS_FIRMWARE);
	uint32_t mask = event->attr_mask;
	int state = qp->failed_at && qp_type_is(qp->type, QP_RELIABLE) ? IBV_QPS_ERR : qp->state;
	int from = record_has(step->record, IBV_QP_CUR_STATE) ? event->cur_qp_state : state;
	int to = record_has(step->record, IBV_QP_STATE) ? event->qp_state : from;

	if ((unsigned int)from > IBV_QPS_ERR || (mask && !step->record->present))
		return NULL;
	if (masks_known && forgot_state(step, from, mask)) {
		struct transition meant = look_up(from, from + 1, qp->type);

		return bad_mask(rules, step, &meant, IBV_QP_STATE,
				mask & ~(meant.required | meant.optional));
	}

	struct transition transition = look_up(from, to, masks_known ? qp->type : 0);
	uint32_t missing = transition.required & ~mask;
	uint32_t extra = mask & ~(transition.required | transition.optional);

	if (!transition.allowed)
		return bad_transition(rules, step, &transition);
	return masks_known && (missing || extra) ?
		       bad_mask(rules, step, &transition, missing, extra) :
		       NULL;
}
