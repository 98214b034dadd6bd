// SPDX-License-Identifier: MIT
/* Which functions and tracepoints the tracing programs attach to. */
#include <stdio.h>
#include <unistd.h>

#include "base/count.h"
#include "host.h"
#include "plans.h"

#define MAX_FEATURES 48

/* How many copies of those programs bpf/data.bpf.c and bpf/async.bpf.c have. */
#define MAX_DRIVERS 4
#define MAX_QP_HANDLERS 6

/* A call's return is attached before its entry, so that every entry has a return. */
#define CALL(program, target)        \
	{ program "_done", target }, \
	{                            \
		program, target      \
	}

/* clang-format off */
static const struct feature control_path[] = {
	{ "the exits of processes", NULL, { { "thread_exit", "sched_process_exit" } } },
	{ "QPs", "ib_core", {
		CALL("destroy_qp", "ib_destroy_qp_user"),
		CALL("create_user_qp", "ib_create_qp_user"),
		CALL("create_kernel_qp", "ib_create_qp_kernel") }, .is_essential = true },
	{ "changes to QPs", "ib_core", { CALL("modify_qp", "_ib_modify_qp") } },
	{ "memory regions", "ib_core", {
		CALL("dereg_mr", "ib_dereg_mr_user"),
		{ "track_resource", "rdma_restrack_add" } } },
	{ "kernel consumers' memory regions", "ib_core", { { "alloc_mr", "mr_alloc" } } },
	{ "processes' registrations and failures", "ib_uverbs", {
		CALL("reg_mr", "ib_uverbs_reg_mr"),
		{ "command_done", "ib_uverbs_ioctl" } } },
	{ "connections", "rdma_cm", {
		{ "destroy_id", "cm_id_destroy" },
		{ "disconnect", "cm_disconnect" },
		{ "cm_event", "cm_event_handler" } } },
	{ "calls to rdma_cm", "rdma_cm", {
		{ "bind_addr", "rdma_bind_addr" },
		{ "resolve_addr", "rdma_resolve_addr" },
		{ "resolve_route", "rdma_resolve_route" },
		{ "listen", "rdma_listen" },
		{ "connect", "rdma_connect_locked" },
		{ "accept", "rdma_accept" },
		{ "reject", "rdma_reject" } } },
	{ "the rejects that this host sends", "ib_core", { { "send_rej", "ib_mad_ib_send_mad" } } },
	{ "port events", "ib_core", { { "port_event", "ib_dispatch_event" } } },
	{ "CQ and SRQ events", "ib_uverbs", {
		{ "cq_event", "ib_uverbs_cq_event_handler" },
		{ "srq_event", "ib_uverbs_srq_event_handler" } } },
	{ "QP events", "ib_core", { { "qp_event_0", "__ib_qp_event_handler" } },
	  .is_unimportant = true },
};

/* Before the kernel had one handler for the events of all QPs. */
static const struct {
	const char *module;
	const char *function;
} qp_handlers[MAX_QP_HANDLERS] = {
	{ "ib_uverbs", "ib_uverbs_qp_event_handler" },
	{ "nvme_rdma", "nvme_rdma_qp_event" },
	{ "nvmet_rdma", "nvmet_rdma_qp_event" },
	{ "ib_iser", "iser_qp_event_callback" },
	{ "ib_isert", "isert_qp_event_callback" },
	{ "ib_srpt", "srpt_qp_event" },
};

static const struct feature drops[] = {
	{ "Soft-RoCE's drops for want of a QP", "rdma_rxe", {
		{ "arrive", "rxe_rcv" },
		{ "look_up", "rxe_pool_get_index" } } },
	{ "Soft-RoCE's drops for a wrong key", "rdma_rxe", { { "check_keys", "check_keys" } } },
	{ "Soft-RoCE's drops for a bad ICRC", "rdma_rxe", { { "check_icrc", "rxe_icrc_check" } } },
	{ "Soft-RoCE's drops for want of a receive", "rdma_rxe", {
		{ "answer", "rxe_xmit_packet" },
		{ "discard", "kfree_skb" },
		{ "enqueue", "rxe_resp_queue_pkt" } } },
};

/* What each driver puts in its struct ib_device_ops. */
static const struct driver {
	const char *module;
	const char *post_send;
	const char *post_recv;
	const char *poll_cq;
	const char *post_srq_recv; /* or NULL */
} drivers[] = {
	{ "mlx5_ib", "mlx5_ib_post_send_nodrain", "mlx5_ib_post_recv_nodrain", "mlx5_ib_poll_cq",
	  "mlx5_ib_post_srq_recv" },
	{ "rdma_rxe", "rxe_post_send", "rxe_post_recv", "rxe_poll_cq", "rxe_post_srq_recv" },
	{ "siw", "siw_post_send", "siw_post_receive", "siw_poll_cq", "siw_post_srq_recv" },
	{ "bnxt_re", "bnxt_re_post_send", "bnxt_re_post_recv", "bnxt_re_poll_cq",
	  "bnxt_re_post_srq_recv" },
	{ "irdma", "irdma_post_send", "irdma_post_recv", "irdma_poll_cq" },
	{ "mlx4_ib", "mlx4_ib_post_send", "mlx4_ib_post_recv", "mlx4_ib_poll_cq",
	  "mlx4_ib_post_srq_recv" },
	{ "iw_cxgb4", "c4iw_post_send", "c4iw_post_receive", "c4iw_poll_cq", "c4iw_post_srq_recv" },
	{ "qedr", "qedr_post_send", "qedr_post_recv", "qedr_poll_cq", "qedr_post_srq_recv" },
	{ "rdmavt", "rvt_post_send", "rvt_post_recv", "rvt_poll_cq", "rvt_post_srq_recv" },
	{ "erdma", "erdma_post_send", "erdma_post_recv", "erdma_poll_cq" },
	{ "hns_roce_hw_v2", "hns_roce_v2_post_send", "hns_roce_v2_post_recv", "hns_roce_v2_poll_cq",
	  "hns_roce_v2_post_srq_recv" },
	{ "ocrdma", "ocrdma_post_send", "ocrdma_post_recv", "ocrdma_poll_cq", "ocrdma_post_srq_recv" },
	{ "vmw_pvrdma", "pvrdma_post_send", "pvrdma_post_recv", "pvrdma_poll_cq" },
};
/* clang-format on */

struct features {
	struct feature all[MAX_FEATURES];
	size_t count;
};

static void add_all(struct features *features, const struct feature *more, size_t count)
{
	memcpy(features->all + features->count, more, count * sizeof(*more));
	features->count += count;
}

static void set_hook(struct hook *hook, const char *name, unsigned char copy, const char *suffix,
		     const char *target)
{
	snprintf(hook->program, sizeof(hook->program), "%s_%u%s", name, copy, suffix);
	hook->target = target;
}

static void add_qp_handlers(struct features *features)
{
	for (size_t i = 0; i < MAX_QP_HANDLERS; i++) {
		if (!module_is_present(qp_handlers[i].module))
			continue;

		struct feature *feature = &features->all[features->count++];

		*feature = (struct feature){ "some QP events", qp_handlers[i].module,
					     .is_fallback = true };
		set_hook(feature->hooks, "qp_event", i, "", qp_handlers[i].function);
	}
}

static struct hook *add_post(struct hook *hook, const char *name, size_t copy, const char *target)
{
	set_hook(hook++, name, copy, "_done", target);
	set_hook(hook++, name, copy, "", target);
	return hook;
}

static void add_driver(struct features *features, const struct driver *driver, size_t copy)
{
	struct feature *feature = &features->all[features->count++];
	struct hook *hook = feature->hooks;

	*feature = (struct feature){ "kernel consumers' posts and completions", driver->module,
				     .is_exact = true };

	/* Completions come first: a post whose completion was missed would seem stuck for ever. */
	set_hook(hook++, "poll", copy, "", driver->poll_cq);
	hook = add_post(hook, "send", copy, driver->post_send);
	hook = add_post(hook, "recv", copy, driver->post_recv);
	if (driver->post_srq_recv)
		add_post(hook, "srq_recv", copy, driver->post_srq_recv);
}

static void add_drivers(struct features *features, struct buf *messages)
{
	size_t count = 0;

	for (const struct driver *driver = drivers; driver < drivers + COUNT(drivers); driver++) {
		if (!module_is_present(driver->module))
			continue;
		if (count < MAX_DRIVERS)
			add_driver(features, driver, count++);
		else
			buf_printf(
				messages,
				"posts and completions on %s are not shown: only %d drivers can be "
				"traced at once; unload one that is not in use\n",
				driver->module, MAX_DRIVERS);
	}
	if (!count)
		buf_str(messages, "kernel consumers' posts and completions are not shown: no known "
				  "driver is loaded; add the device first\n");
}

static void choose(struct probes *probes, const struct probe_choice *choice)
{
	uint8_t present = 1;

	probes_map_set(probes, "chosen", choice, &present);
	if (choice->pid)
		probes_map_set(probes, "followed", &choice->pid, &present);
}

struct probes *probes_trace(const struct trace_request *request, struct buf *messages)
{
	struct probe_trace_settings settings = { own_pid_namespace(), getpid(),
						 request->choice_count > 0 };
	struct features features = { 0 };
	struct buf notes = { 0 };

	add_all(&features, control_path, COUNT(control_path));
	add_qp_handlers(&features);
	if (request->drops && module_is_present("rdma_rxe"))
		add_all(&features, drops, COUNT(drops));
	if (request->data_path)
		add_drivers(&features, &notes);

	struct probe_plan plan = { IMAGE_TRACE, features.all,	  features.count,
				   &settings,	sizeof(settings), request->ring_size };
	struct probes *probes = probes_load(&plan, messages);

	for (size_t i = 0; probes && i < request->choice_count; i++)
		choose(probes, &request->choices[i]);
	if (probes && !probes_attach(probes, messages)) {
		probes_close(probes);
		probes = NULL;
	}
	if (probes)
		buf_str(messages, buf_text(&notes));
	buf_free(&notes);
	return probes;
}
