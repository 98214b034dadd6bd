/* SPDX-License-Identifier: MIT */
/* Management datagrams: IBA volume 1, chapters 12 to 16. */
#pragma once

#include "address.h"
#include "field.h"

enum mad_class {
	MAD_CLASS_SMP = 0x01,
	MAD_CLASS_SA = 0x03,
	MAD_CLASS_PERF = 0x04,
	MAD_CLASS_CM = 0x07,
	MAD_CLASS_SMP_DIRECTED = 0x81,
};

enum cm_message {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
	CM_LAP,
	CM_APR,
};

/* What it takes to follow a connection. The rest of a message is in its layout. */
struct cm {
	bool complete; /* the fields below, up to rdma_cm's, were captured */
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qp;	 /* REQ, REP, SIDR_REP: the sender's */
	uint16_t mtu;	 /* REQ, in bytes */
	uint16_t reason; /* REJ; the status of a SIDR_REP or an APR */
	uint8_t service; /* REQ: enum service */

	/* rdma_cm puts IP addresses in a request's private data: annex A11. */
	bool has_addresses;
	uint16_t port_space;
	uint16_t source_port;
	uint16_t destination_port;
	struct address source;
	struct address destination;

	struct cursor private_data; /* the application's own */
};

struct mad {
	uint8_t base_version;
	uint8_t class;
	uint8_t class_version;
	uint8_t method;
	uint16_t status; /* without a directed route's direction bit */
	uint16_t attribute;
	uint32_t modifier;
	uint64_t transaction;

	const struct field *class_layout; /* of the class's own header, over the payload; or NULL */
	const struct field *layout;	  /* of each record in `data`; or NULL */
	struct cursor data;
	uint16_t records; /* more than one only in an SA table */
	uint16_t record_size;
	struct cursor route; /* a directed route's outward ports */
	struct cm cm;
};

extern const struct name mad_class_names[];
extern const struct name mad_method_names[];
extern const struct name cm_message_names[];
extern const struct name cm_port_space_names[];

/* Each is NULL for a value that has no name. */
const char *mad_attribute_name(const struct mad *mad);
const char *mad_status_name(const struct mad *mad);

bool mad_is_error(const struct mad *mad);
