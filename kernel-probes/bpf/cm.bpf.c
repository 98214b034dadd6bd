// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The communication managers. */
#include "trace.h"

#define CLASS_CM 0x07
#define ATTRIBUTE_REJ 0x0012

enum {
	RDMA_CM_EVENT_CONNECT_REQUEST = 4,
	RDMA_CM_EVENT_CONNECT_RESPONSE = 5,
	RDMA_CM_EVENT_REJECTED = 8,
	RDMA_CM_EVENT_ESTABLISHED = 9,
};

static __noinline bool owned_like_id(struct probe_event *head, const struct rdma_cm_id *id)
{
	const struct rdma_id_private *private = (const void *)id;
	const struct ib_device *device = BPF_CORE_READ(id, device);

	/* The copies of a wildcard listener on each device are rdma_cm's own business. */
	if (BPF_CORE_READ(private, internal_id))
		return false;
	head->device = device ? BPF_CORE_READ(device, index) : PROBE_NO_DEVICE;
	return owned_like(head, &private->res) && is_chosen(head);
}

static __always_inline struct probe_cm *begin_cm(__u32 type, const struct rdma_cm_id *id, int error)
{
	struct probe_event head = { .type = type, .error = error };
	struct probe_cm *event = owned_like_id(&head, id) ? begin(typeof(*event), &head) : NULL;

	if (!event)
		return NULL;
	event->id = (__u64)id;
	event->own_qp_num = BPF_CORE_READ((const struct rdma_id_private *)id, qp_num);
	event->port_space = BPF_CORE_READ(id, ps);
	bpf_core_read(&event->source, sizeof(event->source), &id->route.addr.src_addr);
	bpf_core_read(&event->destination, sizeof(event->destination), &id->route.addr.dst_addr);
	return event;
}

static __always_inline void read_private_data(struct probe_cm *event, const void *data, __u8 length)
{
	if (!bpf_probe_read_kernel(event->private_data, at_most(length, PROBE_MAX_PRIVATE_DATA),
				   data))
		event->private_data_length = length;
}

static __always_inline void read_parameters(struct probe_cm *event,
					    const struct rdma_conn_param *parameters)
{
	event->has_parameters = true;
	event->responder_resources = BPF_CORE_READ(parameters, responder_resources);
	event->initiator_depth = BPF_CORE_READ(parameters, initiator_depth);
	event->retry_count = BPF_CORE_READ(parameters, retry_count);
	event->rnr_retry_count = BPF_CORE_READ(parameters, rnr_retry_count);
}

/* `asked` is the address in the call, which the ID does not keep after a failure. */
static __noinline int publish_step(__u32 type, const struct rdma_cm_id *id, int error, int number,
				   const void *asked)
{
	struct probe_cm *event = begin_cm(type, id, error);

	if (!event)
		return 0;
	event->number = number;
	if (asked)
		bpf_probe_read_kernel(&event->destination, sizeof(event->destination), asked);
	publish(event);
	return 0;
}

SEC("fexit")
int BPF_PROG(bind_addr, struct rdma_cm_id *id, void *address)
{
	return publish_step(PROBE_CM_BIND_ADDR, id, error_of(ctx), 0, address);
}

SEC("fexit")
int BPF_PROG(resolve_addr, struct rdma_cm_id *id, void *source, void *destination, long timeout)
{
	return publish_step(PROBE_CM_RESOLVE_ADDR, id, error_of(ctx), timeout, destination);
}

SEC("fexit")
int BPF_PROG(resolve_route, struct rdma_cm_id *id, long timeout)
{
	return publish_step(PROBE_CM_RESOLVE_ROUTE, id, error_of(ctx), timeout, NULL);
}

SEC("fexit")
int BPF_PROG(listen, struct rdma_cm_id *id, int backlog)
{
	return publish_step(PROBE_CM_LISTEN, id, error_of(ctx), backlog, NULL);
}

SEC("tp_btf")
int BPF_PROG(disconnect, struct rdma_cm_id *id)
{
	return publish_step(PROBE_CM_DISCONNECT, as_number(id), 0, 0, NULL);
}

SEC("tp_btf")
int BPF_PROG(destroy_id, struct rdma_cm_id *id)
{
	return publish_step(PROBE_CM_DESTROY_ID, as_number(id), 0, 0, NULL);
}

static __noinline int publish_offer(__u32 type, const struct rdma_cm_id *id,
				    const struct rdma_conn_param *parameters, int error)
{
	struct probe_cm *event = begin_cm(type, id, error);

	if (!event)
		return 0;
	event->qp_num = BPF_CORE_READ((const struct rdma_id_private *)id, qp_num);
	read_qp(&event->qp, BPF_CORE_READ(id, qp));
	if (parameters) {
		read_parameters(event, parameters);
		read_private_data(event, BPF_CORE_READ(parameters, private_data),
				  BPF_CORE_READ(parameters, private_data_len));
	}
	publish(event);
	return 0;
}

SEC("fexit")
int BPF_PROG(connect, struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	return publish_offer(PROBE_CM_CONNECT, id, parameters, error_of(ctx));
}

SEC("fexit")
int BPF_PROG(accept, struct rdma_cm_id *id, struct rdma_conn_param *parameters)
{
	return publish_offer(PROBE_CM_ACCEPT, id, parameters, error_of(ctx));
}

SEC("fexit")
int BPF_PROG(reject, struct rdma_cm_id *id)
{
	struct probe_cm *event = begin_cm(PROBE_CM_REJECT, id, error_of(ctx));

	if (!event)
		return 0;
	read_private_data(event, argument(ctx, 1), (__u64)argument(ctx, 2));
	publish(event);
	return 0;
}

SEC("tp_btf")
int BPF_PROG(cm_event, const struct rdma_cm_id *id, const struct rdma_cm_event *happened)
{
	id = as_number(id);
	happened = as_number(happened);

	const struct rdma_conn_param *parameters = &happened->param.conn;
	struct probe_cm *event = begin_cm(PROBE_CM_EVENT, id, 0);

	if (!event)
		return 0;

	__u32 type = BPF_CORE_READ(happened, event);

	event->event = type;
	event->number = BPF_CORE_READ(happened, status);
	if (type != RDMA_CM_EVENT_CONNECT_REQUEST && type != RDMA_CM_EVENT_CONNECT_RESPONSE &&
	    type != RDMA_CM_EVENT_ESTABLISHED && type != RDMA_CM_EVENT_REJECTED) {
		publish(event);
		return 0;
	}

	/* A datagram service's parameters begin alike, but go on differently. */
	read_private_data(event, BPF_CORE_READ(parameters, private_data),
			  BPF_CORE_READ(parameters, private_data_len));
	if ((int)BPF_CORE_READ(id, qp_type) != IB_QPT_UD && BPF_CORE_READ(parameters, qp_num)) {
		event->qp_num = BPF_CORE_READ(parameters, qp_num);
		read_parameters(event, parameters);
	}
	publish(event);
	return 0;
}

/* The start of a REJ: IBA volume 1, 13.4.3 and 12.6.7. */
struct rej {
	__u8 base_version;
	__u8 class;
	__u8 before_attribute[14];
	__be16 attribute;
	__u8 after_attribute[6];
	__be32 local_id;
	__be32 remote_id;
	__u8 before_reason[2];
	__be16 reason;
};

/* The MAD itself is the only sign, on this side, of a request that found no listener. */
SEC("tp_btf")
int BPF_PROG(send_rej, const struct ib_mad_send_wr_private *send, const struct ib_mad_qp_info *info)
{
	struct probe_event head = { .type = PROBE_CM_SEND_REJ, .owner.name = "ib_cm" };
	struct rej rej;

	send = as_number(send);
	info = as_number(info);
	if (bpf_probe_read_kernel(&rej, sizeof(rej), BPF_CORE_READ(send, send_buf.mad)) ||
	    rej.class != CLASS_CM || rej.attribute != bpf_htons(ATTRIBUTE_REJ) || !is_chosen(&head))
		return 0;
	head.device = BPF_CORE_READ(info, port_priv, device, index);

	struct probe_send_rej *event = begin(typeof(*event), &head);

	if (!event)
		return 0;
	event->reason = bpf_ntohs(rej.reason);
	event->local_id = bpf_ntohl(rej.local_id);
	event->remote_id = bpf_ntohl(rej.remote_id);
	publish(event);
	return 0;
}
