// SPDX-License-Identifier: MIT
/* RPC-over-RDMA (RFC 8166), RPC (RFC 5531), and enough of NFS to name its calls. */
#include "base/count.h"
#include "storage.h"

#define RPC_OVER_RDMA_VERSION 1
#define RPC_VERSION 2
#define PROGRAM_NFS 100003
#define PROGRAM_NFS_ACL 100227
#define PROGRAM_NFS_CALLBACK 0x40000000
#define AUTH_GSS 6
#define SEQUENCE_SIZE 32

enum {
	RDMA_MSG = 0,
	RDMA_NOMSG = 1,
	RDMA_ERROR = 4,

	RPC_CALL = 0,
	RPC_REPLY = 1,

	OP_FIRST = 3,
	OP_PUTFH = 22,
	OP_PUTROOTFH = 24,
	OP_SAVEFH = 32,
	OP_SEQUENCE = 53,
};

const struct name rpc_types[] = {
	{ RDMA_MSG, "RDMA_MSG" },
	{ RDMA_NOMSG, "RDMA_NOMSG" },
	{ RDMA_ERROR, "RDMA_ERROR" },
	{ 0 },
};

static const struct name transport_errors[] = {
	{ 1, "ERR_VERS" },
	{ 2, "ERR_CHUNK" },
	{ 0 },
};

static const struct name accept_statuses[] = {
	{ 0, "success" },
	{ 1, "PROG_UNAVAIL" },
	{ 2, "PROG_MISMATCH" },
	{ 3, "PROC_UNAVAIL" },
	{ 4, "GARBAGE_ARGS" },
	{ 5, "SYSTEM_ERR" },
	{ 0 },
};

static const struct name nfs_statuses[] = {
	{ 0, "success" },
	{ 1, "PERM" },
	{ 2, "NOENT" },
	{ 5, "IO" },
	{ 13, "ACCES" },
	{ 17, "EXIST" },
	{ 20, "NOTDIR" },
	{ 21, "ISDIR" },
	{ 22, "INVAL" },
	{ 27, "FBIG" },
	{ 28, "NOSPC" },
	{ 30, "ROFS" },
	{ 66, "NOTEMPTY" },
	{ 69, "DQUOT" },
	{ 70, "STALE" },
	{ 10001, "BADHANDLE" },
	{ 10004, "NOTSUPP" },
	{ 10006, "SERVERFAULT" },
	{ 10008, "DELAY" },
	{ 10011, "EXPIRED" },
	{ 10013, "GRACE" },
	{ 10022, "STALE_CLIENTID" },
	{ 10025, "BAD_STATEID" },
	{ 10052, "BADSESSION" },
	{ 0 },
};

/* clang-format off */
/* RFC 1813, by procedure. */
static const char *const nfs3_procedures[] = {
	"NFSv3 NULL", "NFSv3 GETATTR", "NFSv3 SETATTR", "NFSv3 LOOKUP", "NFSv3 ACCESS",
	"NFSv3 READLINK", "NFSv3 READ", "NFSv3 WRITE", "NFSv3 CREATE", "NFSv3 MKDIR",
	"NFSv3 SYMLINK", "NFSv3 MKNOD", "NFSv3 REMOVE", "NFSv3 RMDIR", "NFSv3 RENAME",
	"NFSv3 LINK", "NFSv3 READDIR", "NFSv3 READDIRPLUS", "NFSv3 FSSTAT", "NFSv3 FSINFO",
	"NFSv3 PATHCONF", "NFSv3 COMMIT",
};

/* RFC 8881, RFC 7862 and RFC 8276, from OP_FIRST on. */
static const char *const nfs4_operations[] = {
	"NFSv4 ACCESS", "NFSv4 CLOSE", "NFSv4 COMMIT", "NFSv4 CREATE", "NFSv4 DELEGPURGE",
	"NFSv4 DELEGRETURN", "NFSv4 GETATTR", "NFSv4 GETFH", "NFSv4 LINK", "NFSv4 LOCK",
	"NFSv4 LOCKT", "NFSv4 LOCKU", "NFSv4 LOOKUP", "NFSv4 LOOKUPP", "NFSv4 NVERIFY",
	"NFSv4 OPEN", "NFSv4 OPENATTR", "NFSv4 OPEN_CONFIRM", "NFSv4 OPEN_DOWNGRADE",
	"NFSv4 PUTFH", "NFSv4 PUTPUBFH", "NFSv4 PUTROOTFH", "NFSv4 READ", "NFSv4 READDIR",
	"NFSv4 READLINK", "NFSv4 REMOVE", "NFSv4 RENAME", "NFSv4 RENEW", "NFSv4 RESTOREFH",
	"NFSv4 SAVEFH", "NFSv4 SECINFO", "NFSv4 SETATTR", "NFSv4 SETCLIENTID",
	"NFSv4 SETCLIENTID_CONFIRM", "NFSv4 VERIFY", "NFSv4 WRITE", "NFSv4 RELEASE_LOCKOWNER",
	"NFSv4 BACKCHANNEL_CTL", "NFSv4 BIND_CONN_TO_SESSION", "NFSv4 EXCHANGE_ID",
	"NFSv4 CREATE_SESSION", "NFSv4 DESTROY_SESSION", "NFSv4 FREE_STATEID",
	"NFSv4 GET_DIR_DELEGATION", "NFSv4 GETDEVICEINFO", "NFSv4 GETDEVICELIST",
	"NFSv4 LAYOUTCOMMIT", "NFSv4 LAYOUTGET", "NFSv4 LAYOUTRETURN", "NFSv4 SECINFO_NO_NAME",
	"NFSv4 SEQUENCE", "NFSv4 SET_SSV", "NFSv4 TEST_STATEID", "NFSv4 WANT_DELEGATION",
	"NFSv4 DESTROY_CLIENTID", "NFSv4 RECLAIM_COMPLETE", "NFSv4 ALLOCATE", "NFSv4 COPY",
	"NFSv4 COPY_NOTIFY", "NFSv4 DEALLOCATE", "NFSv4 IO_ADVISE", "NFSv4 LAYOUTERROR",
	"NFSv4 LAYOUTSTATS", "NFSv4 OFFLOAD_CANCEL", "NFSv4 OFFLOAD_STATUS", "NFSv4 READ_PLUS",
	"NFSv4 SEEK", "NFSv4 WRITE_SAME", "NFSv4 CLONE", "NFSv4 GETXATTR", "NFSv4 SETXATTR",
	"NFSv4 LISTXATTRS", "NFSv4 REMOVEXATTR",
};
/* clang-format on */

static void skip_opaque(struct cursor *in)
{
	cursor_take(in, ((size_t)cursor_be32(in) + 3) & ~(size_t)3);
}

/* Returns the segment's length. */
static uint32_t parse_segment(struct cursor *in)
{
	cursor_be32(in);

	uint32_t length = cursor_be32(in);

	cursor_be64(in);
	return length;
}

static uint32_t parse_write_chunk(struct cursor *in)
{
	uint32_t length = 0;

	for (uint32_t count = cursor_be32(in); count && !in->failed; count--)
		length += parse_segment(in);
	return length;
}

static void parse_chunks(struct cursor *in, struct rpc *rpc)
{
	while (cursor_be32(in)) {
		cursor_be32(in);
		rpc->read_length += parse_segment(in);
	}
	while (cursor_be32(in))
		rpc->write_length += parse_write_chunk(in);
	if (cursor_be32(in))
		rpc->reply_length = parse_write_chunk(in);
}

/* A COMPOUND goes by its first operation that does more than set the scene. */
static const char *name_compound(struct cursor *in)
{
	const char *name = "NFSv4 COMPOUND";

	skip_opaque(in);
	cursor_be32(in);
	for (uint32_t count = cursor_be32(in); count; count--) {
		uint32_t operation = cursor_be32(in);

		if (in->failed || operation - OP_FIRST >= COUNT(nfs4_operations))
			return "NFSv4 COMPOUND";
		name = nfs4_operations[operation - OP_FIRST];
		if (operation == OP_SEQUENCE)
			cursor_take(in, SEQUENCE_SIZE);
		else if (operation == OP_PUTFH)
			skip_opaque(in);
		else if (operation != OP_PUTROOTFH && operation != OP_SAVEFH)
			break;
	}
	return name;
}

static void parse_call(struct storage_message *message, struct cursor *in)
{
	struct rpc *rpc = &message->rpc;
	bool is_rpc = cursor_be32(in) == RPC_VERSION;

	rpc->program = cursor_be32(in);
	rpc->version = cursor_be32(in);
	rpc->procedure = cursor_be32(in);
	rpc->has_procedure = is_rpc && !in->failed;

	/* Kerberos may wrap the arguments and the results. */
	bool is_plain = cursor_be32(in) != AUTH_GSS;

	skip_opaque(in);
	cursor_be32(in);
	skip_opaque(in);
	message->operation = "call";
	if (!rpc->has_procedure)
		return;
	if (rpc->program == PROGRAM_NFS_ACL || rpc->program == PROGRAM_NFS_CALLBACK)
		message->operation = rpc->program == PROGRAM_NFS_ACL ? "NFS ACL" : "NFS callback";
	if (rpc->program != PROGRAM_NFS)
		return;
	message->has_nfs_reply = is_plain && rpc->procedure;
	if (rpc->version == 3 && rpc->procedure < COUNT(nfs3_procedures))
		message->operation = nfs3_procedures[rpc->procedure];
	else if (rpc->version == 4 && !rpc->procedure)
		message->operation = "NFSv4 NULL";
	else if (rpc->version == 4)
		message->operation = is_plain ? name_compound(in) : "NFSv4 COMPOUND";
}

static void parse_reply(struct storage_message *message, struct cursor *in)
{
	message->is_reply = true;
	message->status = cursor_be32(in);
	message->status_name = "denied";
	if (!message->status) {
		cursor_be32(in);
		skip_opaque(in);
		message->status = cursor_be32(in);
		message->status_name = name_of(accept_statuses, message->status);
	}
	message->has_status = !in->failed;
	message->rpc.result = cursor_be32(in);
	message->rpc.has_result = !in->failed && !message->status;
}

bool parse_written_reply(struct storage_message *message, struct cursor in)
{
	*message = (struct storage_message){ APPLICATION_RPC, .id = cursor_be32(&in) };
	if (cursor_be32(&in) != RPC_REPLY)
		return false;
	parse_reply(message, &in);
	return message->has_status;
}

void name_nfs_status(struct storage_message *reply)
{
	if (!reply->rpc.has_result)
		return;
	reply->status = reply->rpc.result;
	reply->status_name = name_of(nfs_statuses, reply->status);
}

bool parse_rpc(struct storage_message *message, struct cursor in, bool is_known)
{
	uint32_t xid = cursor_be32(&in);

	if (cursor_be32(&in) != RPC_OVER_RDMA_VERSION)
		return false;
	*message = (struct storage_message){ APPLICATION_RPC, .id = xid };
	message->rpc.credits = cursor_be32(&in);
	message->rpc.type = cursor_be32(&in);
	if (message->rpc.type == RDMA_ERROR) {
		message->is_reply = message->has_status = true;
		message->status = cursor_be32(&in);
		message->status_name = name_of(transport_errors, message->status);
		return is_known && !in.failed;
	}
	parse_chunks(&in, &message->rpc);

	/*
	 * The RPC message itself is in a chunk: a call's is read, and a reply's has been written.
	 */
	if (message->rpc.type == RDMA_NOMSG) {
		message->is_reply = !message->rpc.read_length;
		message->operation = message->is_reply ? NULL : "long call";
		return is_known && !in.failed;
	}

	bool repeats_xid = cursor_be32(&in) == xid;
	uint32_t direction = cursor_be32(&in);

	if (in.failed || message->rpc.type != RDMA_MSG || !repeats_xid || direction > RPC_REPLY)
		return false;
	if (direction == RPC_CALL)
		parse_call(message, &in);
	else
		parse_reply(message, &in);
	return is_known || message->is_reply || message->rpc.has_procedure;
}
