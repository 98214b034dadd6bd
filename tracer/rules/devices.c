// SPDX-License-Identifier: MIT
/* no-device, provider-mismatch, device-down and data-path-bypassed. */
#include "checks.h"
#include "findings/advice.h"

/* The firmware commands that create a queue: MLX5_CMD_OP_* in rdma-core's mlx5_ifc.h. */
#define DEVX_CREATE_QP 0x500
#define DEVX_CREATE_DCT 0x710

/* libibverbs matches devices with providers in try_drivers(), in libibverbs/init.c. */
struct finding *explain_no_device(struct rules *rules, const struct step *step)
{
	const subsystem_event *host = step->thread->subsystem;
	bool for_cm = step->info->like == EVENT_rdma_create_event_channel;
	bool listing = step->info->like == EVENT_ibv_get_device_list;

	if (!host || host->node_error == EMFILE ||
	    (!listing && !host->node_error && host->kernel_devices))
		return NULL;

	struct device_access access = {
		.core_loaded = host->core_loaded,
		.uverbs_loaded = host->uverbs_loaded,
		.kernel_devices = host->kernel_devices,
		.node = the_text(host->node, host->head.tail),
		.node_error = host->node_error,
		.node_error_text = the_errno(host->node_error),
		.for_cm = for_cm,
	};
	bool is_blocked = device_access_is_blocked(&access);
	struct finding *finding =
		about_call(rules, is_blocked ? RULE_NO_DEVICE : RULE_PROVIDER_MISMATCH, step);

	if (is_blocked && is_new(finding)) {
		explain_device_access(finding, &access);
	} else if (!is_blocked) {
		set_message(finding,
			    "the kernel has %s, but libibverbs found no provider library for any",
			    counted(host->kernel_devices, "RDMA device"));
		set_fix(finding,
			"install ibverbs-providers, or the vendor's, to match this libibverbs; "
			"rdmadoctor tells a missing provider from one that refuses the driver");
	}
	return finding;
}

/* The events are described in ibv_get_async_event(3). */
void check_device_event(struct rules *rules, const struct step *step)
{
	const ibv_get_async_event_event *event = (const void *)step->record;
	int type = event->event_type;

	if (!step->subject || (type != IBV_EVENT_DEVICE_FATAL && type != IBV_EVENT_PORT_ERR &&
			       type != IBV_EVENT_SRQ_ERR && type != IBV_EVENT_WQ_FATAL))
		return;

	struct finding *finding =
		about_place(rules, RULE_DEVICE_DOWN, step->process, (struct place){ 0 },
			    (uint64_t)step->subject->serial << 8 | type);

	if (type == IBV_EVENT_PORT_ERR) {
		set_severity(finding, SEVERITY_WARNING);
		set_message(finding, "the link of %s port %u went down", the_device(step->subject),
			    event->port_num);
	} else if (type == IBV_EVENT_DEVICE_FATAL) {
		set_message(finding, "%s has failed or was removed", the_device(step->subject));
	} else {
		set_message(finding, "%s reported a fatal error on a receive queue",
			    the_device(step->subject));
	}
	add_detail(finding, "event", "%s", the_enum(async_event_constants, type));
	show_now(rules, finding);
}

static void describe_bypass(struct finding *finding, const struct step *step)
{
	const direct_queue_event *queue = (const void *)step->record;

	if (step->info->like != EVENT_direct_queue)
		return set_message(
			finding,
			"the program %s through %s, so the posts and completions there cannot be seen",
			step->info->like == EVENT_mlx5dv_init_obj ? "took a queue's memory" :
								    "created a queue of its own",
			step->info->name);
	switch (queue->visibility) {
	case VISIBILITY_SAMPLED:
		set_message(
			finding,
			"the program drives queues itself with no call to hook, so their requests are not counted");
		return add_detail(
			finding, "seen",
			"what is outstanding, and error completions, at the end and in snapshots");
	case VISIBILITY_DEVICE_MEMORY:
		set_message(
			finding,
			"the program drives queues in device memory, so their requests and completions cannot be seen");
		return set_fix(
			finding,
			"none is needed; the calls that set the queues up are still traced and checked");
	case VISIBILITY_COMPRESSED:
		set_message(
			finding,
			"a CQ that the program polls itself has compressed entries, so its completions cannot be seen from here on");
		return set_fix(finding,
			       "with UCX, leave the settings that end in _CQE_ZIP_ENABLE at n");
	default:
		return set_message(
			finding,
			"the program drives queues whose entries are of an unknown format, so they cannot be seen");
	}
}

void check_bypass(struct rules *rules, const struct step *step)
{
	const mlx5dv_init_obj_event *exposed = (const void *)step->record;
	const mlx5dv_devx_obj_create_event *command = (const void *)step->record;
	const direct_queue_event *direct = (const void *)step->record;
	enum event_id like = step->info->like;
	bool takes_queue = like == EVENT_mlx5dv_init_obj && !record_has(step->record, IS_DIRECT) &&
			   (exposed->qp || exposed->cq || exposed->srq || exposed->wq);
	bool creates_queue =
		like == EVENT_mlx5dv_devx_obj_create &&
		(command->opcode == DEVX_CREATE_QP || command->opcode == DEVX_CREATE_DCT);
	unsigned int visibility = like == EVENT_direct_queue   ? direct->visibility & 31 :
				  takes_queue || creates_queue ? VISIBILITY_UNDECODED :
								 VISIBILITY_FOLLOWED;

	if (visibility == VISIBILITY_FOLLOWED)
		return;

	uint32_t *told = ATTACHED(uint32_t, step->process, &notes_key);

	if (*told >> visibility & 1)
		return;
	*told |= 1U << visibility;
	rules->variant = visibility;

	struct finding *finding = about_call(rules, RULE_DATA_PATH_BYPASSED, step);

	rules->variant = 0;
	set_fix(finding,
		"to see each request, use verbs: with UCX, set UCX_TLS=rc_verbs,ud_verbs,self,sm");
	describe_bypass(finding, step);
	if (!strncmp(step->info->name, "efadv", 5) ||
	    (step->subject && object_adapter(step->subject) == ADAPTER_EFA))
		set_fix(finding,
			"to see each request, use verbs: with libfabric, set FI_EFA_USE_DATA_PATH_DIRECT=0");
	show_now(rules, finding);
}
