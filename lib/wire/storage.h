/* SPDX-License-Identifier: MIT */
/* The commands and replies that storage protocols put at the start of a send. */
#pragma once

#include "cursor.h"
#include "names/names.h"

#define NVME_PORT 4420
#define NFS_RDMA_PORT 20049
#define QUEUE_UNKNOWN UINT32_MAX

enum application {
	APPLICATION_UNKNOWN,
	APPLICATION_NVME,
	APPLICATION_RPC,
};

/* An NVMe capsule: NVM Express Base Specification 2.0, 3.3.2, and its RDMA transport. */
struct nvme {
	uint8_t opcode;
	uint8_t fabrics_type; /* if the opcode is NVME_FABRICS */
	bool has_blocks;
	bool has_key; /* or else the data, if any, is in the capsule */
	uint32_t namespace;
	uint64_t lba;
	uint32_t blocks;
	uint32_t data_length;
	uint64_t address;
	uint32_t key;
	uint32_t queue; /* that a Connect creates, or that a response is from; or QUEUE_UNKNOWN */
	uint16_t queue_head;
	uint64_t result;
};

#define NVME_FABRICS 0x7f

/* RPC-over-RDMA version 1 (RFC 8166), and the RPC header after it (RFC 5531). */
struct rpc {
	uint32_t credits;
	uint32_t type; /* see rpc_types */
	uint32_t read_length;
	uint32_t write_length;
	uint32_t reply_length;
	bool has_procedure; /* the next three */
	uint32_t program;
	uint32_t version;
	uint32_t procedure;
	bool has_result; /* the first word after a successful reply's header */
	uint32_t result;
};

struct storage_message {
	enum application application;
	bool is_reply;
	bool may_stay_unanswered; /* it asks to be told of events */
	bool has_nfs_reply;	  /* its reply begins with an NFS status */
	uint32_t id;		  /* the command identifier, or the XID */
	const char *operation;	  /* of a command; never NULL in one */
	bool has_status;
	uint32_t status;	 /* 0 for success */
	const char *status_name; /* or NULL */
	union {
		struct nvme nvme;
		struct rpc rpc;
	};
};

extern const struct name rpc_types[];

/*
 * Each returns whether the payload is what it reads. Unless the connection `is_known` to carry the
 * protocol, only a message that could hardly be anything else counts.
 */
bool parse_nvme_command(struct storage_message *message, struct cursor in, bool is_known,
			uint32_t queue);
/* A response has nothing to know it by, so this is only for a known connection. */
bool parse_nvme_response(struct storage_message *message, struct cursor in);
bool parse_rpc(struct storage_message *message, struct cursor in, bool is_known);
/* The start of an RDMA write that fills a reply chunk. The caller has to check the XID. */
bool parse_written_reply(struct storage_message *message, struct cursor in);

/* What a connection request's private data announces. For NVMe it also gives the queue. */
enum application parse_storage_request(struct cursor private_data, uint16_t port, uint32_t *queue);
/* In a reply to an NFS call, the word after the RPC header is NFS's own status. */
void name_nfs_status(struct storage_message *reply);
