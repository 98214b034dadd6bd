// SPDX-License-Identifier: MIT
#include "reply.h"

#include <endian.h>
#include <errno.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "constants.h"
#include "table.h"

#define LAYOUT(kind, id, has_port)                                                        \
	{                                                                                 \
		RDMA_NLDEV_CMD_RES_##kind##_GET, RDMA_NLDEV_ATTR_RES_##kind, id, has_port \
	}

const struct kind_layout rdmares_layouts[RDMARES_KINDS] = {
	[RDMARES_QP] = LAYOUT(QP, RDMA_NLDEV_ATTR_RES_LQPN, true),
	[RDMARES_CQ] = LAYOUT(CQ, RDMA_NLDEV_ATTR_RES_CQN, false),
	[RDMARES_MR] = LAYOUT(MR, RDMA_NLDEV_ATTR_RES_MRN, false),
	[RDMARES_PD] = LAYOUT(PD, RDMA_NLDEV_ATTR_RES_PDN, false),
	[RDMARES_SRQ] = LAYOUT(SRQ, RDMA_NLDEV_ATTR_RES_SRQN, false),
	[RDMARES_CM_ID] = LAYOUT(CM_ID, RDMA_NLDEV_ATTR_RES_CM_IDN, true),
	[RDMARES_CONTEXT] = LAYOUT(CTX, RDMA_NLDEV_ATTR_RES_CTXN, false),
};

/* libmnl's accessors are not inline, and a large dump has half a million calls to them. */
#define for_each_attribute(attribute, start, end)                            \
	for (const struct nlattr *attribute = (start); fits(attribute, end); \
	     attribute = (const void *)((const char *)attribute + NLA_ALIGN(attribute->nla_len)))

static bool fits(const struct nlattr *attribute, const void *end)
{
	ptrdiff_t room = (const char *)end - (const char *)attribute;

	return room >= NLA_HDRLEN && attribute->nla_len >= NLA_HDRLEN && attribute->nla_len <= room;
}

/* The attributes of one level, by type. Those before `start` belong to an earlier entry. */
struct attributes {
	const void *start;
	const struct nlattr *of[ATTR_LIMIT];
};

/* Entries follow one another, so the index needs no clearing between them. */
static void index_range(struct attributes *found, const void *start, const void *end)
{
	found->start = start;
	for_each_attribute(attribute, start, end) {
		uint16_t type = attribute->nla_type & NLA_TYPE_MASK;

		if (type < ATTR_LIMIT)
			found->of[type] = attribute;
	}
}

static void index_message(struct attributes *found, const struct nlmsghdr *message)
{
	memset(found, 0, sizeof(*found));
	index_range(found, mnl_nlmsg_get_payload(message),
		    (const char *)message + message->nlmsg_len);
}

static const struct nlattr *find(const struct attributes *found, int type)
{
	return (uintptr_t)found->of[type] >= (uintptr_t)found->start ? found->of[type] : NULL;
}

static const void *end_of(const struct nlattr *attribute)
{
	return (const char *)attribute + attribute->nla_len;
}

static inline uint64_t number(const struct attributes *found, int type, uint64_t otherwise)
{
	const struct nlattr *attribute = find(found, type);

	switch (attribute ? attribute->nla_len - NLA_HDRLEN : 0) {
	case sizeof(uint8_t):
		return *(const uint8_t *)(attribute + 1);
	case sizeof(uint32_t):
		return *(const uint32_t *)(attribute + 1);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attribute);
	default:
		return otherwise;
	}
}

static void string(const struct attributes *found, int type, char *text, size_t size)
{
	const struct nlattr *attribute = find(found, type);

	if (!attribute)
		return;

	size_t length = strnlen(mnl_attr_get_str(attribute), mnl_attr_get_payload_len(attribute));

	if (length >= size)
		length = size - 1;
	memcpy(text, mnl_attr_get_str(attribute), length);
	text[length] = '\0';
}

/* The kernel's struct sockaddr_ib. */
struct ib_address {
	uint16_t family;
	uint16_t pkey;
	uint32_t flow_info;
	struct in6_addr gid;
	uint64_t service_id;
};

static void address(const struct attributes *found, int type, union rdmares_address *out)
{
	const struct nlattr *attribute = find(found, type);
	union {
		union rdmares_address ip;
		struct ib_address ib;
	} given;

	if (!attribute || mnl_attr_get_payload_len(attribute) < sizeof(given))
		return;
	memcpy(&given, mnl_attr_get_payload(attribute), sizeof(given));
	if (given.ip.any.sa_family == AF_INET) {
		out->v4 = given.ip.v4;
	} else if (given.ip.any.sa_family == AF_INET6) {
		out->v6 = given.ip.v6;
	} else if (given.ib.family == AF_IB) {
		out->v6.sin6_family = AF_INET6;
		out->v6.sin6_addr = given.ib.gid;
		out->v6.sin6_port = htons((uint16_t)be64toh(given.ib.service_id));
	}
}

int rdmares_parse_device(const struct nlmsghdr *message, struct rdmares *res)
{
	struct rdmares_device device = { 0 };
	struct attributes found;

	index_message(&found, message);
	device.index = number(&found, RDMA_NLDEV_ATTR_DEV_INDEX, RDMARES_NONE);
	device.node_guid = number(&found, RDMA_NLDEV_ATTR_NODE_GUID, 0);
	string(&found, RDMA_NLDEV_ATTR_DEV_NAME, device.name, sizeof(device.name));
	string(&found, RDMA_NLDEV_ATTR_DEV_PROTOCOL, device.protocol, sizeof(device.protocol));
	string(&found, RDMA_NLDEV_ATTR_FW_VERSION, device.firmware, sizeof(device.firmware));
	if (device.index == RDMARES_NONE || !device.name[0] || rdmares_device(res, device.index))
		return 0;

	struct rdmares_device *devices =
		reallocarray(res->devices, res->device_count + 1, sizeof(device));

	if (!devices)
		return -ENOMEM;
	res->devices = devices;
	devices[res->device_count++] = device;
	return 0;
}

int rdmares_parse_port(const struct nlmsghdr *message, struct rdmares_device *device)
{
	struct rdmares_port port = { 0 };
	struct attributes found;

	index_message(&found, message);
	port.number = number(&found, RDMA_NLDEV_ATTR_PORT_INDEX, RDMARES_NONE);
	port.state = number(&found, RDMA_NLDEV_ATTR_PORT_STATE, 0);
	port.physical_state = number(&found, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, 0);
	port.lid = number(&found, RDMA_NLDEV_ATTR_LID, 0);
	port.netdev_index = number(&found, RDMA_NLDEV_ATTR_NDEV_INDEX, 0);
	string(&found, RDMA_NLDEV_ATTR_NDEV_NAME, port.netdev, sizeof(port.netdev));
	if (port.number == RDMARES_NONE)
		return 0;

	struct rdmares_port *ports =
		reallocarray(device->ports, device->port_count + 1, sizeof(port));

	if (!ports)
		return -ENOMEM;
	device->ports = ports;
	ports[device->port_count++] = port;
	return 0;
}

int rdmares_parse_driver(const struct nlmsghdr *message, struct rdmares_device *device)
{
	struct attributes found;

	index_message(&found, message);

	const char *name =
		name_of(rdmares_drivers, number(&found, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, 0));

	if (name)
		snprintf(device->driver, sizeof(device->driver), "%s", name);
	return 0;
}

static void parse_qp(const struct attributes *found, struct rdmares_qp *qp)
{
	qp->lqpn = number(found, RDMA_NLDEV_ATTR_RES_LQPN, 0);
	qp->rqpn = number(found, RDMA_NLDEV_ATTR_RES_RQPN, RDMARES_NONE);
	qp->sq_psn = number(found, RDMA_NLDEV_ATTR_RES_SQ_PSN, RDMARES_NONE);
	qp->rq_psn = number(found, RDMA_NLDEV_ATTR_RES_RQ_PSN, RDMARES_NONE);
	qp->type = number(found, RDMA_NLDEV_ATTR_RES_TYPE, UINT8_MAX);
	qp->state = number(found, RDMA_NLDEV_ATTR_RES_STATE, RDMARES_QP_STATE_UNKNOWN);

	char subtype[16] = "";
	uint64_t type;

	string(found, ATTR_RES_SUBTYPE, subtype, sizeof(subtype));
	if (qp->type == RDMARES_QP_DRIVER && value_of(rdmares_qp_types, subtype, &type))
		qp->type = type;
}

static void parse_mr(const struct attributes *found, struct rdmares_mr *mr)
{
	mr->length = number(found, RDMA_NLDEV_ATTR_RES_MRLEN, 0);
	mr->has_keys = find(found, RDMA_NLDEV_ATTR_RES_LKEY);
	mr->lkey = number(found, RDMA_NLDEV_ATTR_RES_LKEY, 0);
	mr->rkey = number(found, RDMA_NLDEV_ATTR_RES_RKEY, 0);
}

static void parse_cm_id(const struct attributes *found, struct rdmares_cm_id *cm_id)
{
	cm_id->lqpn = number(found, RDMA_NLDEV_ATTR_RES_LQPN, RDMARES_NONE);
	cm_id->port_space = number(found, RDMA_NLDEV_ATTR_RES_PS, 0);
	cm_id->state = number(found, RDMA_NLDEV_ATTR_RES_STATE, UINT8_MAX);
	address(found, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &cm_id->source);
	address(found, RDMA_NLDEV_ATTR_RES_DST_ADDR, &cm_id->destination);
}

static int parse_object(const struct attributes *found, enum rdmares_kind kind, uint32_t device,
			struct rdmares_table *table)
{
	if (!find(found, rdmares_layouts[kind].id))
		return 0;

	struct rdmares_object *object = rdmares_table_add(table);

	if (!object)
		return -ENOMEM;
	object->device = device;
	object->id = number(found, rdmares_layouts[kind].id, 0);
	object->port = number(found, RDMA_NLDEV_ATTR_PORT_INDEX, 0);
	object->pdn = number(found, RDMA_NLDEV_ATTR_RES_PDN, RDMARES_NONE);
	object->ctxn = number(found, RDMA_NLDEV_ATTR_RES_CTXN, RDMARES_NONE);
	object->creator = (pid_t)(number(found, RDMA_NLDEV_ATTR_RES_PID, 0) & INT32_MAX);
	string(found, RDMA_NLDEV_ATTR_RES_KERN_NAME, object->owner.module,
	       sizeof(object->owner.module));

	if (kind == RDMARES_QP) {
		parse_qp(found, &object->qp);
		object->id = rdmares_qp_id(object->qp.lqpn, object->port);
	} else if (kind == RDMARES_MR) {
		parse_mr(found, &object->mr);
	} else if (kind == RDMARES_CM_ID) {
		parse_cm_id(found, &object->cm_id);
	} else if (kind == RDMARES_CQ) {
		object->cq.entries = number(found, RDMA_NLDEV_ATTR_RES_CQE, 0);
		object->cq.users = number(found, RDMA_NLDEV_ATTR_RES_USECNT, 0);
	}
	return 0;
}

int rdmares_parse_objects(const struct nlmsghdr *message, enum rdmares_kind kind,
			  struct rdmares_table *table)
{
	struct attributes found;

	index_message(&found, message);

	const struct nlattr *entries = find(&found, rdmares_layouts[kind].table);
	uint32_t device = number(&found, RDMA_NLDEV_ATTR_DEV_INDEX, RDMARES_NONE);

	if (!entries)
		return parse_object(&found, kind, device, table);
	memset(&found, 0, sizeof(found));
	for_each_attribute(entry, mnl_attr_get_payload(entries), end_of(entries)) {
		index_range(&found, mnl_attr_get_payload(entry), end_of(entry));

		int err = parse_object(&found, kind, device, table);

		if (err)
			return err;
	}
	return 0;
}
