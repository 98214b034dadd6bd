// SPDX-License-Identifier: MIT
/* Control calls: which failures matter, and the search for their cause. */
#include <rdma/rdma_cma.h>

#include "base/memory.h"
#include "checks.h"
#include "statuses.h"

/* Whether a failed call is really an answer, which the program asked for. */
static bool is_expected(const struct step *step)
{
	int error = call_error(step);
	bool waits = step->info->classes & CLASS_WAITS;

	if (step->info->classes & CLASS_OPTIONAL)
		return true;
	if (waits &&
	    (error == EAGAIN || error == EINTR || error == EINPROGRESS || error == EALREADY))
		return true;
	if (waits && step->info->classes & CLASS_UMAD && error == ETIMEDOUT)
		return true;
	/* NCCL learns from the errno whether the driver has dma-buf: see its gdr.cc. */
	if (step->info->like == EVENT_ibv_reg_mr && record_has(step->record, HAS_DESCRIPTOR) &&
	    ((const ibv_reg_mr_event *)step->record)->fd < 0)
		return true;
	/* The connection was established first; rdma_notify(3). */
	if (step->info->like == EVENT_rdma_notify && error == EISCONN)
		return true;
	/* The GID entry is empty: see ibv_query_gid_ex(3). */
	return step->info->like == EVENT_ibv_query_gid && error == ENODATA;
}

static bool may_be_probe(const struct finding *finding)
{
	return !rule_is(finding->rule, NEVER_A_PROBE) && !life_of(finding)->never_a_probe;
}

static const char *candidates_for(const struct step *step)
{
	enum event_id like = step->info->like;
	int error = call_error(step);

	if (error == EOPNOTSUPP || error == ENOSYS)
		return "the device or its driver lacks this feature, or one of these flags";
	if (error == EIO && !(step->info->classes & CLASS_RSOCKET))
		return "the device was removed or has failed: see dmesg";
	if (error == EMFILE)
		return "the process is out of file descriptors: see ulimit -n";
	if (error == EADDRINUSE)
		return "another RDMA program has the port: see 'rdma res show cm_id'";
	if (like == EVENT_rdma_bind_addr && (error == ENODEV || error == EADDRNOTAVAIL))
		return "the address is not on an interface that has an RDMA device: see 'rdma link'";
	if (like == EVENT_rdma_connect || like == EVENT_rdma_resolve_route)
		return "the id is not in the state that this call needs: wait for the previous event first";
	if (like == EVENT_ibv_modify_qp && error == EPERM)
		return "a Q_Key with its top bit set needs privilege";
	if (like == EVENT_ibv_modify_qp)
		return "a value is out of range; the QP has gone to ERR on its own";
	if (like == EVENT_ibv_create_qp)
		return "the QP type, a flag or max_inline_data is more than the device takes; memory is short";
	if (like == EVENT_ibv_reg_mr && record_has(step->record, HAS_DESCRIPTOR))
		return "the descriptor is no dma-buf; the range leaves it; the offset and iova differ within their page";
	if (like == EVENT_ibv_reg_mr)
		return "an access flag that the device lacks; memory that cannot be pinned; a length of 0";
	return NULL;
}

static struct finding *refused_by_firmware(struct rules *rules, const struct step *step)
{
	const firmware_error_event *error = step->thread->firmware;
	struct finding *finding = about_call(rules, RULE_CALL_FAILED, step);

	set_message(finding, "the firmware refused %s: %s",
		    the_enum(firmware_command_constants, error->command),
		    firmware_meaning(error->status));
	add_detail(finding, "call", "%s", the_call(step->record));
	set_fix(finding,
		"check the command's fields against the device's capabilities; the syndrome names the exact check, and only NVIDIA has the list");
	return finding;
}

static struct finding *call_failed(struct rules *rules, const struct step *step)
{
	struct finding *finding = about_call(rules, RULE_CALL_FAILED, step);
	const char *candidates = candidates_for(step);

	set_message(finding, "%s failed with %s", step->info->name, the_errno(call_error(step)));
	add_detail(finding, "call", "%s", the_call(step->record));
	if (candidates)
		add_detail(finding, "perhaps", "%s", candidates);
	if (step->info->like == EVENT_ib_uverbs_command)
		set_fix(finding, "run the program under ibvtrace, which sees the call's arguments");
	else if (step->info->classes & CLASS_FIRMWARE)
		set_fix(finding,
			"check the command against mlx5dv_devx_obj_create(3), and see dmesg");
	else
		set_fix(finding, "check the arguments against %s(3)",
			step->info->classes & CLASS_KERNEL ? event_info(step->info->like)->name :
							     step->info->name);
	return finding;
}

static struct finding *explain(struct rules *rules, const struct step *step)
{
	static struct finding *(*const explanations[])(struct rules *, const struct step *) = {
		explain_no_device, explain_transition, explain_registration, explain_limits,
		explain_address,   explain_group,      explain_busy,	     explain_private_data,
	};

	for (size_t i = 0; !step->process->calls_lost && i < COUNT(explanations); i++) {
		struct finding *finding = explanations[i](rules, step);

		if (finding) {
			set_result(finding, "%s failed with %s", step->info->name,
				   the_errno(call_error(step)));
			return finding;
		}
	}
	return step->thread->firmware ? refused_by_firmware(rules, step) : call_failed(rules, step);
}

/* A finding beneath a library's call waits for that call, which may get by without it. */
static void pass_up(struct rules *rules, const struct step *step, struct finding *finding)
{
	struct open_call *outer = step->record->depth ? thread_innermost(step->thread) : NULL;

	if (!outer) {
		if (finding->severity == SEVERITY_ERROR)
			show_now(rules, finding);
		else if (is_new(finding) || life_of(finding)->due > rules->model->now + 2 * SECOND)
			hold_probe(rules, finding);
		return;
	}

	struct finding *earlier = call_notes(outer)->inner;

	if (earlier && earlier != finding && earlier->severity == SEVERITY_NOTE)
		withdraw(rules, earlier);
	call_notes(outer)->inner = finding;
	if (finding->severity == SEVERITY_NOTE)
		hold_for(rules, finding, 60 * SECOND);
}

static bool lacks_feature(const struct step *step)
{
	const firmware_error_event *firmware = step->thread->firmware;

	return call_error(step) == EOPNOTSUPP || call_error(step) == ENOSYS ||
	       (firmware && firmware->status == FIRMWARE_BAD_OPCODE);
}

static void check_failure(struct rules *rules, const struct step *step, struct finding *inner)
{
	struct finding *finding = inner;

	if (!inner) {
		const firmware_error_event *firmware = step->thread->firmware;

		rules->variant =
			firmware ? (uint64_t)firmware->command << 32 | firmware->syndrome : 0;
		finding = explain(rules, step);
		rules->variant = 0;
		if (firmware)
			add_detail(finding, "firmware", "%s gave status %s (%#x), syndrome %#x",
				   the_enum(firmware_command_constants, firmware->command),
				   the_enum(firmware_status_constants, firmware->status),
				   firmware->status, firmware->syndrome);
		/* The kernel's probes do not show the success that would make up for it. */
		if (step->info->like == EVENT_ib_uverbs_command)
			set_severity(finding, SEVERITY_NOTE);
		else if (may_be_probe(finding))
			mark_as_probe(finding, step->process, step->info->like,
				      lacks_feature(step));
	} else if (life_of(inner)->state == FINDING_HELD && !step->record->depth) {
		add_detail(inner, "inside", "%s", the_call(step->record));
	}
	pass_up(rules, step, finding);
}

/* Some calls succeed, but return an event or a result that tells of a failure. */
static struct finding *check_result(struct rules *rules, const struct step *step)
{
	switch (step->info->like) {
	case EVENT_ibv_get_device_list:
		return explain_no_device(rules, step);
	case EVENT_rdma_get_cm_event:
		note_cm_event(step);
		return check_cm_event(rules, step);
	case EVENT_ibv_get_async_event:
		check_qp_event(rules, step);
		check_device_event(rules, step);
		return NULL;
	case EVENT_ibv_modify_qp:
		check_path_mtu(rules, step);
		return NULL;
	default:
		check_bypass(rules, step);
		return NULL;
	}
}

static void check_success(struct rules *rules, const struct step *step, struct finding *inner)
{
	if (inner && inner->severity == SEVERITY_NOTE)
		withdraw(rules, inner);
	else if (inner)
		pass_up(rules, step, inner);
	note_progress(step);

	struct finding *finding = check_result(rules, step);

	if (!finding)
		return;
	if (may_be_probe(finding))
		mark_as_probe(finding, step->process, step->info->like, false);
	pass_up(rules, step, finding);
}

static void check_entry(struct rules *rules, const struct step *step)
{
	struct finding *finding = check_arguments(rules, step);

	if (step->call) {
		call_notes(step->call)->inner = finding;
		call_notes(step->call)->acknowledged =
			step->subject ? step->subject->acknowledged : 0;
	}
	note_rejection(rules, step);
	if (step->info->like == EVENT_ibv_destroy_ah)
		check_freed_address(rules, step);
}

static void check_poll_failure(struct rules *rules, const struct step *step)
{
	if (step->cq && cq_notes(step->cq)->overrun)
		return;

	struct finding *finding = about_call(rules, RULE_CALL_FAILED, step);

	set_message(finding, "polling %s failed with %d",
		    step->cq ? the_object(&step->cq->object) : "a CQ",
		    ((const poll_failed_event *)step->record)->result);
	add_detail(finding, "perhaps", "the CQ has overrun; the device was removed or has failed");
	set_fix(finding, "read the context's asynchronous events, and see dmesg");
}

void check_call(struct rules *rules, const struct step *step)
{
	struct finding *inner = step->call ? standing(call_notes(step->call)->inner) : NULL;

	if (step->record->phase == PHASE_ENTER)
		check_entry(rules, step);
	else if (step->info->like == EVENT_poll_failed)
		check_poll_failure(rules, step);
	else if (step->info->like == EVENT_direct_queue)
		check_bypass(rules, step);
	else if (step->record->phase != PHASE_RETURN)
		return;
	else if (record_failed(step->record) && !is_expected(step))
		check_failure(rules, step, inner);
	else if (!record_failed(step->record))
		check_success(rules, step, inner);
	else if (inner && inner->severity == SEVERITY_NOTE)
		withdraw(rules, inner);
}
