// SPDX-License-Identifier: MIT
/* Drivers differ in which status a mistake gets, so these are only leads. */
#include "statuses.h"

#include <infiniband/verbs.h>

#include "base/memory.h"
#include "names/names.h"

static const struct status_info statuses[] = {
	[IBV_WC_SUCCESS] = { "the request completed" },
	[IBV_WC_LOC_LEN_ERR] = { "a length was wrong at this end",
				 { { "recv-too-small", "the message was longer than the receive" },
				   { "ud-grh-room",
				     "a UD receive had no room for the 40-byte GRH" },
				   { "ud-over-mtu", "a send was longer than the port allows" } } },
	[IBV_WC_LOC_QP_OP_ERR] = { "the adapter could not make sense of the request",
				   { { "wr-invalid",
				       "the opcode, a flag or the SGE count does not suit the QP" },
				     { "freed-in-flight",
				       "its region or address handle was destroyed" } } },
	[IBV_WC_LOC_EEC_OP_ERR] = { "an error in reliable datagram, which no current adapter has" },
	[IBV_WC_LOC_PROT_ERR] = { "an SGE did not fit a memory region at this end",
				  { { "lkey-unknown",
				      "the lkey is wrong, stale, or of another PD" },
				    { "lkey-bounds", "the SGE leaves its region" },
				    { "lkey-access", "the region lacks LOCAL_WRITE" },
				    { "freed-in-flight",
				      "the region was deregistered under the request" },
				    { NULL,
				      "the buffer is a GPU's, and PCIe ACS or the IOMMU keeps the adapter from it" } } },
	[IBV_WC_WR_FLUSH_ERR] = { "the QP was in ERR, so the request was not carried out",
				  { { "lkey-unknown",
				      "an earlier request failed: look for the first error" },
				    { "rkey-unknown",
				      "the peer made an invalid request, which also stops the QP that gets it" },
				    { NULL, "the connection was closed, or the device failed" } } },
	[IBV_WC_MW_BIND_ERR] = { "a memory window could not be bound",
				 { { NULL,
				     "the region lacks MW_BIND access, does not cover the window, or is in another PD" } } },
	[IBV_WC_BAD_RESP_ERR] = { "the peer's answer did not fit the request",
				  { { "peer-psn-mismatch",
				      "the two ends disagree on packet numbers" },
				    { "peer-mtu-mismatch",
				      "the two ends have different path MTUs" } } },
	[IBV_WC_LOC_ACCESS_ERR] = { "an incoming write with immediate data broke this end's protection",
				    { { "rkey-unknown",
					"the peer used a wrong rkey, range or access" } } },
	[IBV_WC_REM_INV_REQ_ERR] = { "the peer refused the request as invalid",
				     { { "recv-too-small",
					 "the message was longer than the peer's receive" },
				       { "peer-qp-access",
					 "the peer QP's access flags or max_dest_rd_atomic forbid it" },
				       { "peer-mtu-mismatch",
					 "the two ends have different path MTUs" } } },
	[IBV_WC_REM_ACCESS_ERR] = { "the peer refused access to its memory",
				    { { "rkey-unknown",
					"the rkey is wrong, stale, byte-swapped or of another PD" },
				      { "rkey-bounds", "the range leaves the peer's region" },
				      { "rkey-access",
					"the peer's region lacks the remote access" },
				      { "peer-qp-access",
					"the peer QP's qp_access_flags lack it" } } },
	[IBV_WC_REM_OP_ERR] = { "the peer could not carry the request out",
				{ { "lkey-unknown",
				    "the peer's receive has a wrong lkey, range or access" },
				  { "freed-in-flight",
				    "the peer deregistered the memory of its receive" },
				  { "recv-too-small",
				    "the message was longer than the peer's receive" },
				  { "wc-error",
				    "on EFA, the peer has no address handle for this sender" } } },
	[IBV_WC_RETRY_EXC_ERR] = { "the peer never acknowledged the request",
				   { { "peer-gone",
				       "the peer QP was destroyed or has failed, or its process has ended" },
				     { "peer-not-ready", "the peer QP had not reached RTR" },
				     { "peer-qpn-mismatch",
				       "one end has the wrong QP number or address for the other" },
				     { "peer-psn-mismatch",
				       "the two ends disagree on the first packet number" },
				     { NULL,
				       "packets are lost: a link, route or firewall, the GID index, or an MTU on the way" } } },
	[IBV_WC_RNR_RETRY_EXC_ERR] = { "the peer had no receive posted, and the retries ran out",
				       { { "recv-missing",
					   "the peer posted too few receives, or too late" } } },
	[IBV_WC_LOC_RDD_VIOL_ERR] = { "an error in reliable datagram, which no current adapter has" },
	[IBV_WC_REM_INV_RD_REQ_ERR] = { "the peer refused a reliable datagram; on EFA, the peer QP does not exist",
					{ { "peer-gone",
					    "the peer QP was destroyed, or its process has ended" },
					  { "ud-qkey-mismatch",
					    "the request has the wrong QP number or Q_Key" } } },
	[IBV_WC_REM_ABORT_ERR] = { "the other end gave the operation up",
				   { { "peer-gone",
				       "on EFA, the peer QP was destroyed or reset meanwhile" } } },
	[IBV_WC_INV_EECN_ERR] = { "an error in reliable datagram, which no current adapter has" },
	[IBV_WC_INV_EEC_STATE_ERR] = { "an error in reliable datagram, which no current adapter has" },
	[IBV_WC_FATAL_ERR] = { "the adapter had a fatal error", { { NULL, "see dmesg" } } },
	[IBV_WC_RESP_TIMEOUT_ERR] = { "no answer came in time",
				      { { "peer-gone", "the peer's process has ended" },
					{ NULL,
					  "the peer's host is down; on EFA, the security group does not allow all traffic within itself" } } },
	[IBV_WC_GENERAL_ERR] = { "an error that has no status of its own",
				 { { NULL, "see vendor_err and dmesg" } } },
	[IBV_WC_TM_ERR] = { "a tag-matching operation failed" },
	[IBV_WC_TM_RNDV_INCOMPLETE] = { "software must finish a tag-matching rendezvous" },
};

const struct status_info *status_info(int status)
{
	return (unsigned int)status < COUNT(statuses) ? &statuses[status] : NULL;
}

#define MLX5(code, status, meaning)                          \
	{                                                    \
		ADAPTER_MLX5, code, IBV_WC_##status, meaning \
	}
#define EFA(code, status, meaning)                          \
	{                                                   \
		ADAPTER_EFA, code, IBV_WC_##status, meaning \
	}

/*
 * NVIDIA publishes no list, so mlx5's codes are those that public logs always show with one status.
 * EFA's are enum efa_io_comp_status, in rdma-core's providers/efa/efa_io_defs.h.
 */
static const struct vendor_error vendor_errors[] = {
	MLX5(0x51, LOC_PROT_ERR, "the adapter could not access a local buffer"),
	MLX5(0x52, LOC_PROT_ERR, "a local buffer did not fit its lkey"),
	MLX5(0x81, RETRY_EXC_ERR,
	     "the transport's retries ran out with no acknowledgement from the peer"),
	MLX5(0x87, RNR_RETRY_EXC_ERR, "the retries ran out while the peer had no receive posted"),
	MLX5(0x88, REM_ACCESS_ERR, "the peer answered with a remote access error"),
	MLX5(0x89, REM_OP_ERR, "the peer answered with a remote operation error"),
	MLX5(0x8a, REM_INV_REQ_ERR, "the peer answered that the request is invalid"),
	MLX5(0xf4, WR_FLUSH_ERR,
	     "the request was flushed; the cause is an earlier error, here or at the peer"),
	MLX5(0xf5, WR_FLUSH_ERR,
	     "the request was flushed; the cause is an earlier error, here or at the peer"),
	MLX5(0xf9, WR_FLUSH_ERR,
	     "the request was flushed; the cause is an earlier error, here or at the peer"),
	EFA(1, WR_FLUSH_ERR, "the request was flushed as its QP was destroyed"),
	EFA(2, LOC_QP_OP_ERR, "the QP had an internal error"),
	EFA(3, LOC_QP_OP_ERR, "the device does not support the operation"),
	EFA(4, LOC_QP_OP_ERR, "the address handle is not valid"),
	EFA(5, LOC_PROT_ERR, "the lkey is not registered, or does not match the address"),
	EFA(6, LOC_LEN_ERR, "the message is too long"),
	EFA(7, REM_ACCESS_ERR,
	    "the rkey is not registered at the peer, or does not match the address"),
	EFA(8, REM_ABORT_ERR, "the peer reset the connection"),
	EFA(9, REM_INV_RD_REQ_ERR, "the peer has no such QP, or it is in an error state"),
	EFA(10, RNR_RETRY_EXC_ERR, "the peer had no receive posted"),
	EFA(11, REM_INV_REQ_ERR, "the peer's receive is too short"),
	EFA(12, BAD_RESP_ERR, "the peer answered with an unexpected status"),
	EFA(13, RESP_TIMEOUT_ERR, "the peer has stopped responding"),
	EFA(14, REM_OP_ERR, "the peer has no address handle for this sender"),
	EFA(15, RESP_TIMEOUT_ERR, "the peer has never responded; check the security group"),
	EFA(18, REM_INV_REQ_ERR, "the peer's device lacks a feature that the request needs"),
};

const struct vendor_error *vendor_error(enum adapter adapter, uint32_t code)
{
	for (size_t i = 0; i < COUNT(vendor_errors); i++) {
		if (vendor_errors[i].adapter == adapter && vendor_errors[i].code == code)
			return &vendor_errors[i];
	}
	return NULL;
}

/* MLX5_CMD_STAT_* in Linux's include/linux/mlx5/device.h. */
const char *firmware_meaning(int status)
{
	static const struct name meanings[] = {
		{ 0x1, "it had an internal error" },
		{ FIRMWARE_BAD_OPCODE, "it does not support the command" },
		{ 0x3, "a parameter is not valid" },
		{ 0x4, "the device is in the wrong state" },
		{ 0x5, "the command names an object that does not exist, or is another's" },
		{ 0x6, "an object is busy" },
		{ 0x8, "a limit would be exceeded" },
		{ 0x9, "an object is in the wrong state" },
		{ 0xa, "an index is out of range" },
		{ 0xf, "it is out of resources" },
		{ 0x10, "the QP is in the wrong state" },
		{ 0x40, "the CQ holds more completions than its new size" },
		{ 0x50, "the input has the wrong length" },
		{ 0x51, "the output has the wrong length" },
		{ 0 },
	};

	return name_of(meanings, status) ?: "the status is not known";
}
