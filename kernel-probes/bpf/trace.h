/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the tracing programs share: finding an event's owner, filtering by it, and publishing. */
#pragma once

#include "common.h"
#include "kernel-probes/events.h"

extern const volatile struct probe_trace_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROBE_MAX_PIDS);
	__type(key, struct probe_choice);
	__type(value, __u8);
} chosen SEC(".maps") __weak;

/* The processes whose exit the reader wants to hear of. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u32);
	__type(value, __u8);
} followed SEC(".maps") __weak;

/* A thread's number for the reader, or 0 if it is outside the reader's namespace. */
static __always_inline __u32 number_of(const struct task_struct *task)
{
	return number_in(task, settings.pid_namespace);
}

/* Each of these sets an event's owner, and returns false if the reader must not see it. */
static __noinline bool owned_by_task(struct probe_event *head, const struct task_struct *task)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct probe_owner *owner = &head->owner;

	owner->pid = number_of(leader);
	owner->ppid = number_of(BPF_CORE_READ(leader, real_parent, group_leader));
	owner->uid = BPF_CORE_READ(leader, cred, uid.val);
	bpf_core_read_str(owner->name, sizeof(leader->comm), &leader->comm);
	head->in_owner = BPF_CORE_READ(task, tgid) == bpf_get_current_pid_tgid() >> 32;
	return owner->pid && owner->pid != settings.reader;
}

static __always_inline bool owned_by_module(struct probe_event *head, const char *name)
{
	return bpf_probe_read_kernel_str(head->owner.name, sizeof(head->owner.name), name) > 1;
}

static __noinline bool owned_like(struct probe_event *head, const struct rdma_restrack_entry *res)
{
	const struct task_struct *task = BPF_CORE_READ(res, task);

	if (task)
		return owned_by_task(head, task);
	return owned_by_module(head, BPF_CORE_READ(res, kern_name));
}

/* A kernel QP bears the name of whoever made it, often rdma_cm. Its PD bears its user's. */
static __always_inline bool owned_like_qp(struct probe_event *head, const struct ib_qp *qp)
{
	const struct ib_pd *pd = BPF_CORE_READ(qp, pd);

	head->device = BPF_CORE_READ(qp, device, index);
	if (pd && !BPF_CORE_READ(qp, res.task))
		return owned_like(head, &pd->res);
	return owned_like(head, &qp->res);
}

static __noinline bool is_chosen(const struct probe_event *head)
{
	struct probe_choice choice = { .pid = head->owner.pid };

	if (!settings.only_chosen)
		return true;
	if (!choice.pid)
		__builtin_memcpy(choice.module, head->owner.name, sizeof(choice.module));
	return bpf_map_lookup_elem(&chosen, &choice);
}

/* Stamped once it has its place in the ring, so that the ring is in order of time, or nearly. */
static __noinline void stamp(struct probe_event *event, const struct probe_event *head)
{
	__u32 pid = head->owner.pid;

	*event = *head;
	event->time = bpf_ktime_get_ns();
	event->thread = bpf_get_current_pid_tgid();
	event->tid = number_of(current_task());
	if (pid && !bpf_map_lookup_elem(&followed, &pid))
		bpf_map_update_elem(&followed, &pid, &(__u8){ 1 }, BPF_ANY);
}

/* A zeroed event with `extra` more bytes and that head, to be published; or NULL. */
#define begin_with(type, head, extra)                                 \
	({                                                            \
		type *event_ = reserve(sizeof(type) + (extra));       \
		if (event_) {                                         \
			__builtin_memset(event_, 0, sizeof(*event_)); \
			stamp((struct probe_event *)event_, head);    \
		}                                                     \
		event_;                                               \
	})
#define begin(type, head) begin_with(type, head, 0)

/* Waking the reader would cost more than the probe, so it looks for itself. */
static __always_inline void publish(void *event)
{
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* See struct probe_qp. */
#define id_of(object) ((object) ? BPF_CORE_READ(object, res.id) + 1 : 0)

static __always_inline void read_queues(struct probe_qp *out, const struct ib_pd *pd,
					const struct ib_cq *send_cq, const struct ib_cq *recv_cq,
					const struct ib_srq *srq)
{
	out->pd = id_of(pd);
	out->send_cq = id_of(send_cq);
	out->recv_cq = id_of(recv_cq);
	out->srq = id_of(srq);
	out->send_cqe = send_cq ? BPF_CORE_READ(send_cq, cqe) : 0;
	out->recv_cqe = recv_cq ? BPF_CORE_READ(recv_cq, cqe) : 0;
}

static __noinline void read_qp(struct probe_qp *out, const struct ib_qp *qp)
{
	if (!qp)
		return;
	out->exists = true;
	out->qp_num = BPF_CORE_READ(qp, qp_num);
	out->type = BPF_CORE_READ(qp, qp_type);
	out->port = BPF_CORE_READ(qp, port);
	read_queues(out, BPF_CORE_READ(qp, pd), BPF_CORE_READ(qp, send_cq),
		    BPF_CORE_READ(qp, recv_cq), BPF_CORE_READ(qp, srq));
}
