/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The members of the kernel's structs that the programs read. libbpf finds each by name in the
 * running kernel's BTF, so order and omissions here do not matter. No struct may be empty:
 * clang 19 makes no relocation for an access to one, or crashes.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* An enum must be declared as one, and one without a name matches any. */
typedef enum {
	ANY_VALUE
} any_enum;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* Processes. */

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cred {
	struct {
		__u32 val;
	} uid;
	struct {
		__u64 val;
	} cap_effective;
};

struct rlimit {
	unsigned long rlim_cur;
};

struct signal_struct {
	struct {
		int counter;
	} live;
	unsigned int flags;
	int group_exit_code;
	struct rlimit rlim[16];
};

struct mm_struct {
	struct {
		__s64 counter;
	} pinned_vm;
};

struct task_struct {
	int pid;
	int tgid;
	int exit_code;
	char comm[16];
	struct task_struct *group_leader;
	struct task_struct *real_parent;
	struct task_struct *parent; /* its tracer, if it has one */
	unsigned int ptrace;
	struct {
		unsigned long sig[1];
	} blocked;
	struct files_struct *files;
	struct pid *thread_pid;
	const struct cred *cred;
	struct signal_struct *signal;
	struct mm_struct *mm;
};

/* Verbs. */

struct rdma_restrack_entry {
	struct task_struct *task;
	const char *kern_name;
	any_enum type;
	bool user;
	__u32 id;
};

enum rdma_restrack_type {
	RDMA_RESTRACK_MR
};

struct ib_pkey_cache {
	int table_len;
	__u16 table[1];
};

struct ib_port_data {
	struct {
		__u32 core_cap_flags;
	} immutable;
	struct {
		struct ib_pkey_cache *pkey;
	} cache;
};

struct ib_device {
	__u32 index;
	struct ib_port_data *port_data;
};

struct ib_pd {
	struct ib_device *device;
	struct rdma_restrack_entry res;
};

struct ib_cq {
	struct ib_device *device;
	int cqe;
	struct rdma_restrack_entry res;
};

struct ib_srq {
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdma_restrack_entry res;
};

struct ib_mr {
	struct ib_device *device;
	struct ib_pd *pd;
	__u32 lkey;
	__u32 rkey;
	__u64 iova;
	__u64 length;
	struct rdma_restrack_entry res;
};

struct ib_qp {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_srq *srq;
	__u32 qp_num;
	any_enum qp_type;
	__u32 port;
	struct rdma_restrack_entry res;
};

struct ib_qp_cap {
	__u32 max_send_wr;
	__u32 max_recv_wr;
	__u32 max_send_sge;
	__u32 max_recv_sge;
	__u32 max_inline_data;
};

struct ib_qp_init_attr {
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_srq *srq;
	struct ib_qp_cap cap;
	any_enum sq_sig_type;
	any_enum qp_type;
	__u32 create_flags;
};

union ib_gid {
	__u8 raw[16];
};

struct ib_gid_attr {
	union ib_gid gid;
	any_enum gid_type;
};

struct ib_ah {
	const struct ib_gid_attr *sgid_attr;
};

struct rdma_ah_attr {
	struct {
		union ib_gid dgid;
		__u32 flow_label;
		__u8 sgid_index;
		__u8 hop_limit;
		__u8 traffic_class;
	} grh;
	__u8 sl;
	__u8 static_rate;
	__u32 port_num;
	__u8 ah_flags;
	any_enum type;
	struct {
		__u16 dlid;
		__u8 src_path_bits;
	} ib;
};

struct ib_qp_attr {
	any_enum qp_state;
	any_enum cur_qp_state;
	any_enum path_mtu;
	any_enum path_mig_state;
	__u32 qkey;
	__u32 rq_psn;
	__u32 sq_psn;
	__u32 dest_qp_num;
	int qp_access_flags;
	struct ib_qp_cap cap;
	struct rdma_ah_attr ah_attr;
	struct rdma_ah_attr alt_ah_attr;
	__u16 pkey_index;
	__u16 alt_pkey_index;
	__u8 en_sqd_async_notify;
	__u8 max_rd_atomic;
	__u8 max_dest_rd_atomic;
	__u8 min_rnr_timer;
	__u32 port_num;
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
	__u32 alt_port_num;
	__u8 alt_timeout;
	__u32 rate_limit;
};

struct ib_event {
	struct ib_device *device;
	union {
		struct ib_cq *cq;
		struct ib_qp *qp;
		struct ib_srq *srq;
		__u32 port_num;
	} element;
	any_enum event;
};

struct ib_send_wr {
	struct ib_send_wr *next;
	__u64 wr_id;
	void *sg_list;
	int num_sge;
	any_enum opcode;
	int send_flags;
	union {
		__u32 imm_data;
	} ex;
};

struct ib_recv_wr {
	struct ib_recv_wr *next;
	__u64 wr_id;
	void *sg_list;
	int num_sge;
};

struct ib_rdma_wr {
	__u64 remote_addr;
	__u32 rkey;
};

struct ib_atomic_wr {
	__u64 remote_addr;
	__u64 compare_add;
	__u64 swap;
	__u32 rkey;
};

struct ib_ud_wr {
	struct ib_ah *ah;
	__u32 remote_qpn;
	__u32 remote_qkey;
	__u16 pkey_index;
};

struct ib_reg_wr {
	struct ib_mr *mr;
	__u32 key;
	int access;
};

struct ib_wc {
	__u64 wr_id;
	any_enum status;
	any_enum opcode;
	__u32 vendor_err;
	__u32 byte_len;
	struct ib_qp *qp;
	union {
		__u32 imm_data;
	} ex;
	__u32 src_qp;
	__u32 slid;
	int wc_flags;
	__u16 pkey_index;
	__u8 sl;
	__u8 network_hdr_type;
};

enum ib_wc_opcode {
	IB_WC_REG_MR
};

struct ib_uverbs_device {
	struct ib_device *ib_dev;
};

struct ib_uverbs_file {
	struct ib_uverbs_device *device;
};

struct uverbs_attr_bundle {
	struct {
		const void *inbuf;
	} ucore;
	struct ib_uverbs_file *ufile;
};

struct file {
	struct inode *f_inode;
	struct hlist_head *f_ep;
	void *private_data;
};

/* The communication managers. */

struct __kernel_sockaddr_storage {
	__u16 ss_family;
};

struct rdma_cm_id {
	struct ib_device *device;
	struct ib_qp *qp;
	struct {
		struct {
			struct __kernel_sockaddr_storage src_addr, dst_addr;
		} addr;
	} route;
	any_enum ps;
	any_enum qp_type;
};

/* It begins with its struct rdma_cm_id. */
struct rdma_id_private {
	int internal_id;
	__u32 qp_num;
	struct rdma_restrack_entry res;
};

struct rdma_conn_param {
	const void *private_data;
	__u8 private_data_len;
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u32 qp_num;
};

struct rdma_cm_event {
	any_enum event;
	int status;
	union {
		struct rdma_conn_param conn;
	} param;
};

/* Management datagrams. */

struct ib_mad_port_private {
	struct ib_device *device;
	int port_num;
};

struct ib_mad_qp_info {
	struct ib_mad_port_private *port_priv;
	struct ib_qp *qp;
};

struct ib_rmpp_segment {
	__u8 data[1];
};

struct ib_sge {
	__u32 length;
};

struct ib_mad_send_wr_private {
	struct {
		void *mad;
		int hdr_len;
		int seg_count;
	} send_buf;
	struct ib_ud_wr send_wr;
	struct ib_sge sg_list[2];
	struct ib_rmpp_segment *cur_seg;
};

/* Soft-RoCE. */

struct net_device {
	const unsigned char *dev_addr;
};

struct sk_buff {
	struct net_device *dev;
	char cb[48];
	__u16 network_header;
	unsigned char *head;
};

struct rxe_dev {
	struct ib_device ib_dev;
};

struct rxe_pool {
	struct rxe_dev *rxe;
	any_enum type;
};

enum rxe_elem_type {
	RXE_TYPE_QP
};

struct rxe_queue_buf {
	__u32 producer_index;
};

struct rxe_queue {
	struct rxe_queue_buf *buf;
	__u32 index_mask;
	__u32 index;
};

struct rxe_rq {
	struct rxe_queue *queue;
};

struct rxe_srq {
	struct rxe_rq rq;
};

struct rxe_qp {
	struct ib_qp ibqp;
	struct ib_qp_attr attr;
	unsigned int valid;
	struct rxe_srq *srq;
	struct {
		struct sk_buff *next;
	} req_pkts;
	struct rxe_rq rq;
	struct {
		__u32 msn;
		int drop_msg;
		int goto_error;
		void *wqe;
	} resp;
};

/* It lies in its sk_buff's `cb`. */
struct rxe_pkt_info {
	struct rxe_dev *rxe;
	struct rxe_qp *qp;
	__u8 *hdr;
	__u32 mask;
	__u16 paylen;
	__u8 opcode;
};

enum rxe_hdr_mask {
	RXE_LOOPBACK_MASK
};

#pragma clang attribute pop

/* These have had the same values since they were made: most are part of an ABI. */
enum {
	IB_QPT_SMI = 0,
	IB_QPT_GSI = 1,
	IB_QPT_RC = 2,
	IB_QPT_UC = 3,
	IB_QPT_UD = 4,

	IB_QPS_RTR = 2,
	IB_QPS_ERR = 6,

	IB_SIGNAL_ALL_WR = 0,
	IB_AH_GRH = 1,
	IB_WC_GRH = 1,
	IB_WC_WITH_NETWORK_HDR_TYPE = 1 << 6,
	IPPROTO_UDP = 17,
	IB_GID_TYPE_ROCE_UDP_ENCAP = 2,
	RDMA_AH_ATTR_TYPE_ROCE = 2,
	RDMA_NETWORK_IPV4 = 2,
	RDMA_NETWORK_IPV6 = 3,
	RDMA_CORE_CAP_PROT_ROCE = 0x00200000,
	RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP = 0x00800000,

	IB_WR_RDMA_WRITE = 0,
	IB_WR_RDMA_WRITE_WITH_IMM = 1,
	IB_WR_RDMA_READ = 4,
	IB_WR_ATOMIC_CMP_AND_SWP = 5,
	IB_WR_ATOMIC_FETCH_AND_ADD = 6,
	IB_WR_RDMA_READ_WITH_INV = 11,
	IB_WR_REG_MR = 0x20,
};
