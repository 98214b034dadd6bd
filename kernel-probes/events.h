/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the tracing programs and their reader exchange. Both are built together, so nothing here
 * is a stored format. Constants are the kernel's, which are those of verbs wherever both have one.
 */
#pragma once

#include <linux/types.h>

#define PROBE_NAME_SIZE 32
#define PROBE_MAX_PIDS 64
#define PROBE_MAX_SGES 32
#define PROBE_MAX_PRIVATE_DATA 255

struct probe_trace_settings {
	__u32 pid_namespace; /* the reader's: its inode, or 0 for the first namespace */
	__u32 reader;	     /* whose own calls are left out */
	__u32 only_chosen;   /* leave out owners that are not in the map `chosen` */
};

enum probe_event_type {
	/* Calls. Each is followed by a PROBE_RETURN from the same thread. */
	PROBE_CREATE_QP,
	PROBE_MODIFY_QP,
	PROBE_DESTROY_QP,
	PROBE_REG_MR,
	PROBE_DEREG_MR,
	PROBE_RETURN,

	/* Calls that are seen only as they return. */
	PROBE_ALLOC_MR,
	PROBE_CM_BIND_ADDR,
	PROBE_CM_RESOLVE_ADDR,
	PROBE_CM_RESOLVE_ROUTE,
	PROBE_CM_LISTEN,
	PROBE_CM_CONNECT,
	PROBE_CM_ACCEPT,
	PROBE_CM_REJECT,
	PROBE_COMMAND_FAILED,

	PROBE_MR_ADDED,
	PROBE_CM_DISCONNECT,
	PROBE_CM_DESTROY_ID,
	PROBE_CM_EVENT,
	PROBE_CM_SEND_REJ,
	PROBE_ASYNC_EVENT,
	PROBE_POST_SEND,
	PROBE_POST_RECV,
	PROBE_POST_SRQ_RECV,
	PROBE_POST_FAILED,
	PROBE_COMPLETION,
	PROBE_DROP,
	PROBE_EXIT,
	PROBE_EVENT_TYPES
};

/* A process, or if `pid` is 0 a kernel module. */
struct probe_owner {
	__u32 pid;
	__u32 ppid;
	__u32 uid;
	char name[PROBE_NAME_SIZE];
};

/* The key of the map `chosen`: a PID with an empty name, or the reverse. */
struct probe_choice {
	__u32 pid;
	char module[PROBE_NAME_SIZE];
};

#define PROBE_NO_DEVICE 0xffffffffU

struct probe_event {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 type;
	__u32 tid;    /* of whichever thread ran the probe, in the reader's namespace; or 0 */
	__u64 thread; /* tells threads apart even then */
	__u32 device; /* its index */
	__s32 error;  /* of a call that has returned: 0 or a positive errno */
	struct probe_owner owner;
	__u32 in_owner; /* the thread belongs to the owner */
};

/* PDs, CQs, SRQs and MRs go by their netlink number plus one, which leaves 0 for none. */
struct probe_qp {
	__u32 exists;
	__u32 qp_num;
	__u32 type;
	__u32 port;
	__u32 pd;
	__u32 send_cq;
	__u32 recv_cq;
	__u32 srq;
	__u32 send_cqe;
	__u32 recv_cqe;
};

struct probe_qp_size {
	__u32 send_wr;
	__u32 recv_wr;
	__u32 send_sge;
	__u32 recv_sge;
	__u32 inline_data;
};

struct probe_create_qp {
	struct probe_event head;
	struct probe_qp qp;
	struct probe_qp_size size;
	__u32 signals_all;
	__u32 flags;
};

struct probe_path {
	__u8 dgid[16];
	__u32 port_num;
	__u32 flow_label;
	__u16 dlid;
	__u8 sl;
	__u8 static_rate;
	__u8 src_path_bits;
	__u8 is_global;
	__u8 sgid_index;
	__u8 hop_limit;
	__u8 traffic_class;
};

struct probe_modify_qp {
	struct probe_event head;
	struct probe_qp qp;
	__u32 mask;
	__u32 qp_state;
	__u32 cur_qp_state;
	__u32 path_mtu;
	__u32 path_mig_state;
	__u32 qkey;
	__u32 rq_psn;
	__u32 sq_psn;
	__u32 dest_qp_num;
	__u32 qp_access_flags;
	__u32 port_num;
	__u32 alt_port_num;
	__u32 rate_limit;
	struct probe_qp_size size;
	struct probe_path path;
	struct probe_path alt_path;
	__u16 pkey_index;
	__u16 alt_pkey_index;
	__u8 en_sqd_async_notify;
	__u8 max_rd_atomic;
	__u8 max_dest_rd_atomic;
	__u8 min_rnr_timer;
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
	__u8 alt_timeout;
};

struct probe_destroy_qp {
	struct probe_event head;
	struct probe_qp qp;
};

struct probe_return {
	struct probe_event head; /* with no owner or device */
	__u32 call;
	/* Of PROBE_CREATE_QP. */
	__u32 qp_num;
	struct probe_qp_size granted;
};

/* A process asks to register memory. PROBE_MR_ADDED follows if it may. */
struct probe_reg_mr {
	struct probe_event head;
	__u64 addr;
	__u64 length;
	__u64 iova;
	__u64 memlock_limit;
	__u64 pinned_pages;
	__u32 may_exceed_limit;
	__u32 access;
};

/* PROBE_MR_ADDED, PROBE_ALLOC_MR and PROBE_DEREG_MR. */
struct probe_mr {
	struct probe_event head;
	__u32 mr;
	__u32 pd;
	__u32 lkey;
	__u32 rkey;
	__u64 iova;
	__u64 length;
};

/* A command of user space failed. These are the numbers of <rdma/ib_user_ioctl_cmds.h>. */
struct probe_command {
	struct probe_event head;
	__u16 object;
	__u16 method;
	__u32 write_command; /* if the method is UVERBS_METHOD_INVOKE_WRITE */
};

/* As much of a struct sockaddr as any family needs. */
struct probe_address {
	__u8 bytes[48];
};

struct probe_cm {
	struct probe_event head;
	__u64 id; /* tells it from other live IDs */
	struct probe_address source;
	struct probe_address destination;
	struct probe_qp qp; /* a kernel consumer's */
	__u32 own_qp_num;   /* 0 until it connects or accepts */
	__u32 port_space;
	__u32 event;
	__s32 number; /* a backlog, a timeout, or an event's status */
	__u32 has_parameters;
	__u32 qp_num; /* ours in a call, and the peer's in an event */
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 private_data_length;
	__u8 private_data[PROBE_MAX_PRIVATE_DATA];
};

struct probe_send_rej {
	struct probe_event head;
	__u32 reason;
	__u32 local_id;
	__u32 remote_id;
};

/* About the QP, the CQ, the SRQ or the port, whichever is given; or else the device. */
struct probe_async {
	struct probe_event head;
	__u32 event;
	struct probe_qp qp;
	__u32 cq;
	__u32 cqe;
	__u32 srq;
	__u32 port;
};

struct probe_sge {
	__u64 addr;
	__u32 length;
	__u32 lkey;
};

/* One work request. */
struct probe_post {
	struct probe_event head;
	struct probe_qp qp; /* of which an SRQ has only `srq` and `pd` */
	__u64 wr_id;
	__u64 remote_addr;
	__u64 compare_add;
	__u64 swap;
	__u64 region_length; /* of a fast registration, whose address is `remote_addr` */
	__u32 region_access;
	__u32 rkey;
	__u32 opcode;
	__u32 flags;
	__u32 immediate; /* as it is on the wire, or the key to invalidate */
	__u32 remote_qpn;
	__u32 remote_qkey;
	__u32 position; /* in its chain */
	__s32 num_sge;
	struct probe_sge sges[]; /* up to PROBE_MAX_SGES */
};

struct probe_post_failed {
	struct probe_event head;
	struct probe_qp qp;
	__u64 wr_id;
	__u32 call;
	__u32 count;
};

struct probe_completion {
	struct probe_event head;
	struct probe_qp qp;
	__u64 wr_id;
	__u32 cq;
	__u32 cqe;
	__u32 status;
	__u32 opcode;
	__u32 vendor_err;
	__u32 byte_len;
	__u32 immediate;
	__u32 src_qp;
	__u32 flags;
};

enum probe_drop_reason {
	PROBE_DROP_BAD_ICRC,
	PROBE_DROP_WRONG_QKEY,
	PROBE_DROP_WRONG_PKEY,
	PROBE_DROP_NO_SUCH_QP,
	PROBE_DROP_QP_NOT_READY,
	PROBE_DROP_NO_RECEIVE,
	PROBE_DROP_RECEIVE_TOO_SMALL,
	PROBE_DROP_REASONS
};

/* The owner is that of the QP addressed; failing that the sender's; failing that the driver. */
struct probe_drop {
	struct probe_event head;
	struct probe_qp qp; /* the one addressed, if it exists */
	__u32 reason;
	__u32 dest_qp;
	__u32 expected_qkey;
	__u32 has_packet;
	__u32 length;	  /* from the BTH to the ICRC */
	__u32 sender_qp;  /* 0 unless it is on the same device */
	__u8 network[40]; /* the IP header */
	__u8 headers[20]; /* the BTH, and what follows it */
};

struct probe_exit {
	struct probe_event head;
	__u32 status; /* as wait() gives it */
};
