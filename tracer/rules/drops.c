// SPDX-License-Identifier: MIT
/* Packets that Soft-RoCE was seen to drop: findings where no other rule can see the cause. */
#include "checks.h"

#define TRANSPORT_RC 0

static struct qp *find_sender(const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	const struct address_vector source = { .is_global = true, .dgid = drop->sgid };
	const struct list *same_number = map_get(&step->model->qp_numbers, drop->src_qp);

	if (!record_has(step->record, HAS_QP_NUM | HAS_PACKET))
		return step->qp ? step->qp->peer : NULL;
	if (!same_number)
		return NULL;
	list_for_each(struct qp, qp, same_number, numbered) {
		if (qp_runs(qp) && qp_has_address(qp, &source))
			return qp;
	}
	return NULL;
}

static struct finding *about_drop(struct rules *rules, enum rule rule, const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	struct finding *finding = about_call(rules, rule, step);

	if (record_has(step->record, HAS_QP_NUM | HAS_PACKET))
		add_detail(finding, "sender", "qp %u at %s", drop->src_qp, the_gid(&drop->sgid));
	else if (record_has(step->record, HAS_PACKET))
		add_detail(finding, "sender", "%s", the_gid(&drop->sgid));
	set_result(finding, "Soft-RoCE dropped the packet");
	return finding;
}

static void wrong_qkey(struct rules *rules, const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	struct finding *finding = about_drop(rules, RULE_UD_QKEY_MISMATCH, step);

	set_message(finding, "a datagram came with Q_Key %#x, but qp %u has %#x", drop->qkey,
		    drop->dest_qp, drop->expected_qkey);
	set_fix(finding, "at the sender, set wr.ud.remote_qkey to %#x", drop->expected_qkey);
}

static void too_small(struct rules *rules, const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	struct finding *finding = about_drop(rules, RULE_RECV_TOO_SMALL, step);

	set_message(finding, "a datagram did not fit the next receive of qp %u", drop->dest_qp);
	set_fix(finding,
		"post receives with room for the longest message, and 40 bytes for the GRH");
}

/* Protocols over UD expect to lose some, and an RC sender tries again. */
static void no_receive(struct rules *rules, const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	struct finding *finding = about_drop(rules, RULE_RECV_MISSING, step);

	set_severity(finding, SEVERITY_NOTE);
	set_message(finding, "a message found no receive posted at qp %u", drop->dest_qp);
}

void check_drop(struct rules *rules, const struct step *step)
{
	const rxe_drop_event *drop = (const void *)step->record;
	struct qp *sender = find_sender(step);
	/* Then the rules have judged the send itself, as it was posted or when it stalled. */
	bool is_judged = sender && !sender->object.process->kernel_view && step->qp &&
			 qp_is_known(step->qp) && qp_is_known(sender);
	bool is_reliable = drop->bth_opcode >> 5 == TRANSPORT_RC;

	if (sender) {
		qp_notes(sender)->dropped = drop->reason == qp_notes(sender)->drop_reason ?
						    qp_notes(sender)->dropped + 1 :
						    1;
		qp_notes(sender)->drop_reason = drop->reason;
	}
	if (drop->reason == DROP_WRONG_QKEY && !is_judged)
		wrong_qkey(rules, step);
	if (drop->reason == DROP_RECEIVE_TOO_SMALL && (!is_judged || step->process->requests_lost))
		too_small(rules, step);
	if (drop->reason == DROP_NO_RECEIVE_POSTED && !(is_judged && is_reliable))
		no_receive(rules, step);
}

void mention_drops(struct finding *finding, const struct qp *qp)
{
	if (qp_notes(qp)->dropped)
		add_detail(finding, "kernel", "Soft-RoCE dropped %s from this QP: %s",
			   counted(qp_notes(qp)->dropped, "packet"),
			   the_enum(drop_constants, qp_notes(qp)->drop_reason));
}
