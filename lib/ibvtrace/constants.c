// SPDX-License-Identifier: MIT
/* Constants are named without their prefix. Those given as numbers are newer than rdma-core 44. */
#include "constants.h"

#include <fcntl.h>
#include <infiniband/umad_types.h>
#include <netinet/tcp.h>
#include <rdma/rsocket.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "semantics.h"

// clang-format off
#define N(prefix, name) { prefix##name, #name }
#define WHOLE(name) { name, #name }
#define OPTION(level, name) { LEVELLED_OPTION(level, name), #name }

const struct name address_family_constants[] = {
	WHOLE(AF_INET), WHOLE(AF_INET6), WHOLE(AF_IB), { 0 }
};

const struct name advice_constants[] = {
	N(IBV_ADVISE_MR_ADVICE_, PREFETCH), N(IBV_ADVISE_MR_ADVICE_, PREFETCH_WRITE),
	N(IBV_ADVISE_MR_ADVICE_, PREFETCH_NO_FAULT), { 0 }
};

const struct name async_event_constants[] = {
	N(IBV_EVENT_, CQ_ERR), N(IBV_EVENT_, QP_FATAL), N(IBV_EVENT_, QP_REQ_ERR),
	N(IBV_EVENT_, QP_ACCESS_ERR), N(IBV_EVENT_, COMM_EST), N(IBV_EVENT_, SQ_DRAINED),
	N(IBV_EVENT_, PATH_MIG), N(IBV_EVENT_, PATH_MIG_ERR), N(IBV_EVENT_, DEVICE_FATAL),
	N(IBV_EVENT_, PORT_ACTIVE), N(IBV_EVENT_, PORT_ERR), N(IBV_EVENT_, LID_CHANGE),
	N(IBV_EVENT_, PKEY_CHANGE), N(IBV_EVENT_, SM_CHANGE), N(IBV_EVENT_, SRQ_ERR),
	N(IBV_EVENT_, SRQ_LIMIT_REACHED), N(IBV_EVENT_, QP_LAST_WQE_REACHED),
	N(IBV_EVENT_, CLIENT_REREGISTER), N(IBV_EVENT_, GID_CHANGE), N(IBV_EVENT_, WQ_FATAL),
	{ 20, "DEVICE_SPEED_CHANGE" }, { 0 }
};

const struct name cm_event_constants[] = {
	N(RDMA_CM_EVENT_, ADDR_RESOLVED), N(RDMA_CM_EVENT_, ADDR_ERROR),
	N(RDMA_CM_EVENT_, ROUTE_RESOLVED), N(RDMA_CM_EVENT_, ROUTE_ERROR),
	N(RDMA_CM_EVENT_, CONNECT_REQUEST), N(RDMA_CM_EVENT_, CONNECT_RESPONSE),
	N(RDMA_CM_EVENT_, CONNECT_ERROR), N(RDMA_CM_EVENT_, UNREACHABLE),
	N(RDMA_CM_EVENT_, REJECTED), N(RDMA_CM_EVENT_, ESTABLISHED),
	N(RDMA_CM_EVENT_, DISCONNECTED), N(RDMA_CM_EVENT_, DEVICE_REMOVAL),
	N(RDMA_CM_EVENT_, MULTICAST_JOIN), N(RDMA_CM_EVENT_, MULTICAST_ERROR),
	N(RDMA_CM_EVENT_, ADDR_CHANGE), N(RDMA_CM_EVENT_, TIMEWAIT_EXIT),
	{ 16, "ADDRINFO_RESOLVED" }, { 17, "ADDRINFO_ERROR" }, { 18, "USER" }, { 19, "INTERNAL" },
	{ 0 }
};

const struct name cm_option_constants[] = {
	OPTION(RDMA_OPTION_ID, RDMA_OPTION_ID_TOS),
	OPTION(RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR),
	OPTION(RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY),
	OPTION(RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT),
	OPTION(RDMA_OPTION_IB, RDMA_OPTION_IB_PATH), { 0 }
};

const struct name drop_constants[] = {
	N(DROP_, BAD_ICRC), N(DROP_, WRONG_QKEY), N(DROP_, WRONG_PKEY), N(DROP_, NO_SUCH_QP),
	N(DROP_, QP_NOT_READY), N(DROP_, NO_RECEIVE_POSTED), N(DROP_, RECEIVE_TOO_SMALL), { 0 }
};

const struct name buffer_moment_constants[] = {
	N(BUFFER_, BEFORE_COMPLETION), N(BUFFER_, WHILE_POSTED), N(BUFFER_, BEYOND_MESSAGE), { 0 }
};

const struct name ending_constants[] = {
	N(ENDING_, UNKNOWN), N(ENDING_, EXIT), N(ENDING_, SIGNAL), N(ENDING_, EXEC),
	N(ENDING_, RUNNING), { 0 }
};

const struct name epoll_op_constants[] = {
	WHOLE(EPOLL_CTL_ADD), WHOLE(EPOLL_CTL_DEL), WHOLE(EPOLL_CTL_MOD), { 0 }
};

const struct name fcntl_command_constants[] = {
	WHOLE(F_GETFD), WHOLE(F_SETFD), WHOLE(F_GETFL), WHOLE(F_SETFL), { 0 }
};

/* Those of Linux's include/linux/mlx5/mlx5_ifc.h that RDMA libraries send. */
const struct name firmware_command_constants[] = {
	{ 0x100, "QUERY_HCA_CAP" }, { 0x200, "CREATE_MKEY" }, { 0x400, "CREATE_CQ" },
	{ 0x403, "MODIFY_CQ" }, { 0x500, "CREATE_QP" }, { 0x502, "RST2INIT_QP" },
	{ 0x503, "INIT2RTR_QP" }, { 0x504, "RTR2RTS_QP" }, { 0x505, "RTS2RTS_QP" },
	{ 0x506, "SQERR2RTS_QP" }, { 0x507, "2ERR_QP" }, { 0x50a, "2RST_QP" }, { 0x50b, "QUERY_QP" },
	{ 0x50e, "INIT2INIT_QP" }, { 0x710, "CREATE_DCT" }, { 0x712, "DRAIN_DCT" },
	{ 0x713, "QUERY_DCT" }, { 0x717, "CREATE_XRQ" }, { 0x726, "SET_XRQ_DC_PARAMS_ENTRY" },
	{ 0x754, "QUERY_NIC_VPORT_CONTEXT" }, { 0x760, "QUERY_ROCE_ADDRESS" },
	{ 0x762, "QUERY_HCA_VPORT_CONTEXT" }, { 0x771, "ALLOC_Q_COUNTER" }, { 0x800, "ALLOC_PD" },
	{ 0x805, "ACCESS_REG" }, { 0x842, "QUERY_LAG" }, { 0x90c, "CREATE_RMP" },
	{ 0x90d, "MODIFY_RMP" }, { 0xa00, "CREATE_GENERAL_OBJECT" },
	{ 0xb16, "ALLOW_OTHER_VHCA_ACCESS" }, { 0 }
};

const struct name firmware_status_constants[] = {
	{ 0x1, "INT_ERR" }, { 0x2, "BAD_OP_ERR" }, { 0x3, "BAD_PARAM_ERR" },
	{ 0x4, "BAD_SYS_STATE_ERR" }, { 0x5, "BAD_RES_ERR" }, { 0x6, "RES_BUSY" }, { 0x8, "LIM_ERR" },
	{ 0x9, "BAD_RES_STATE_ERR" }, { 0xa, "IX_ERR" }, { 0xf, "NO_RES_ERR" },
	{ 0x10, "BAD_QP_STATE_ERR" }, { 0x30, "BAD_PKT_ERR" }, { 0x40, "BAD_SIZE_OUTS_CQES_ERR" },
	{ 0x50, "BAD_INP_LEN_ERR" }, { 0x51, "BAD_OUTP_LEN_ERR" }, { 0 }
};

const struct name flow_type_constants[] = {
	N(IBV_FLOW_ATTR_, NORMAL), N(IBV_FLOW_ATTR_, ALL_DEFAULT), N(IBV_FLOW_ATTR_, MC_DEFAULT),
	N(IBV_FLOW_ATTR_, SNIFFER), { 0 }
};

const struct name fork_status_constants[] = {
	N(IBV_FORK_, DISABLED), N(IBV_FORK_, ENABLED), N(IBV_FORK_, UNNEEDED), { 0 }
};

const struct name gid_type_constants[] = {
	N(IBV_GID_TYPE_, IB), N(IBV_GID_TYPE_, ROCE_V1), N(IBV_GID_TYPE_, ROCE_V2), { 0 }
};

const struct name join_flag_constants[] = {
	N(RDMA_MC_JOIN_FLAG_, FULLMEMBER), N(RDMA_MC_JOIN_FLAG_, SENDONLY_FULLMEMBER), { 0 }
};

const struct name link_layer_constants[] = {
	N(IBV_LINK_LAYER_, UNSPECIFIED), N(IBV_LINK_LAYER_, INFINIBAND),
	N(IBV_LINK_LAYER_, ETHERNET), { 0 }
};

const struct name loss_constants[] = {
	N(LOSS_, DATA_PATH), N(LOSS_, DROPPED), N(LOSS_, OVERWRITTEN), N(LOSS_, CORRUPT),
	N(LOSS_, LTTNG), N(LOSS_, KERNEL), N(LOSS_, HISTORY), { 0 }
};

const struct name mad_class_constants[] = {
	N(UMAD_CLASS_, SUBN_LID_ROUTED), N(UMAD_CLASS_, SUBN_DIRECTED_ROUTE),
	N(UMAD_CLASS_, SUBN_ADM), N(UMAD_CLASS_, PERF_MGMT), N(UMAD_CLASS_, BM),
	N(UMAD_CLASS_, DEVICE_MGMT), N(UMAD_CLASS_, CM), N(UMAD_CLASS_, SNMP),
	N(UMAD_CLASS_, CONG_MGMT), { 0 }
};

const struct name mad_method_constants[] = {
	N(UMAD_METHOD_, GET), N(UMAD_METHOD_, SET), N(UMAD_METHOD_, GET_RESP),
	N(UMAD_METHOD_, SEND), N(UMAD_METHOD_, TRAP), N(UMAD_METHOD_, REPORT),
	N(UMAD_METHOD_, REPORT_RESP), N(UMAD_METHOD_, TRAP_REPRESS), { 0x12, "GET_TABLE" },
	{ 0x92, "GET_TABLE_RESP" }, { 0x15, "DELETE" }, { 0x95, "DELETE_RESP" }, { 0 }
};

const struct name mig_state_constants[] = {
	N(IBV_MIG_, MIGRATED), N(IBV_MIG_, REARM), N(IBV_MIG_, ARMED), { 0 }
};

const struct name mtu_constants[] = {
	N(IBV_, MTU_256), N(IBV_, MTU_512), N(IBV_, MTU_1024), N(IBV_, MTU_2048),
	N(IBV_, MTU_4096), { 0 }
};

const struct name port_space_constants[] = {
	N(RDMA_PS_, IPOIB), N(RDMA_PS_, TCP), N(RDMA_PS_, UDP), N(RDMA_PS_, IB), { 0 }
};

const struct name port_state_constants[] = {
	N(IBV_PORT_, NOP), N(IBV_PORT_, DOWN), N(IBV_PORT_, INIT), N(IBV_PORT_, ARMED),
	N(IBV_PORT_, ACTIVE), N(IBV_PORT_, ACTIVE_DEFER), { 0 }
};

const struct name qp_state_constants[] = {
	N(IBV_QPS_, RESET), N(IBV_QPS_, INIT), N(IBV_QPS_, RTR), N(IBV_QPS_, RTS),
	N(IBV_QPS_, SQD), N(IBV_QPS_, SQE), N(IBV_QPS_, ERR), N(IBV_QPS_, UNKNOWN), { 0 }
};

const struct name qp_type_constants[] = {
	N(IBV_QPT_, RC), N(IBV_QPT_, UC), N(IBV_QPT_, UD), N(IBV_QPT_, RAW_PACKET),
	N(IBV_QPT_, XRC_SEND), N(IBV_QPT_, XRC_RECV), N(IBV_QPT_, DRIVER),
	N(KERNEL_QPT_, SMI), N(KERNEL_QPT_, GSI), N(VENDOR_QPT_, SRD), N(VENDOR_QPT_, DCI),
	N(VENDOR_QPT_, DCT), { 0 }
};

const struct name queue_constants[] = {
	N(QUEUE_, UNKNOWN), N(QUEUE_, SEND), N(QUEUE_, RECV), { 0 }
};

const struct name shutdown_constants[] = {
	WHOLE(SHUT_RD), WHOLE(SHUT_WR), WHOLE(SHUT_RDWR), { 0 }
};

const struct name socket_level_constants[] = {
	WHOLE(SOL_SOCKET), WHOLE(IPPROTO_TCP), WHOLE(IPPROTO_IPV6), WHOLE(SOL_RDMA), { 0 }
};

const struct name socket_option_constants[] = {
	OPTION(SOL_SOCKET, SO_REUSEADDR), OPTION(SOL_SOCKET, SO_RCVBUF),
	OPTION(SOL_SOCKET, SO_SNDBUF), OPTION(SOL_SOCKET, SO_LINGER),
	OPTION(SOL_SOCKET, SO_KEEPALIVE), OPTION(SOL_SOCKET, SO_OOBINLINE),
	OPTION(SOL_SOCKET, SO_ERROR), OPTION(SOL_SOCKET, SO_BROADCAST),
	OPTION(SOL_SOCKET, SO_RCVTIMEO), OPTION(SOL_SOCKET, SO_SNDTIMEO),
	OPTION(IPPROTO_TCP, TCP_NODELAY), OPTION(IPPROTO_TCP, TCP_MAXSEG),
	OPTION(IPPROTO_TCP, TCP_KEEPIDLE), OPTION(IPPROTO_TCP, TCP_KEEPINTVL),
	OPTION(IPPROTO_TCP, TCP_KEEPCNT), OPTION(IPPROTO_IPV6, IPV6_V6ONLY),
	OPTION(SOL_RDMA, RDMA_SQSIZE), OPTION(SOL_RDMA, RDMA_RQSIZE),
	OPTION(SOL_RDMA, RDMA_INLINE), OPTION(SOL_RDMA, RDMA_IOMAPSIZE),
	OPTION(SOL_RDMA, RDMA_ROUTE), { 0 }
};

const struct name socket_type_constants[] = {
	WHOLE(SOCK_STREAM), WHOLE(SOCK_STREAM|SOCK_NONBLOCK), WHOLE(SOCK_STREAM|SOCK_CLOEXEC),
	WHOLE(SOCK_STREAM|SOCK_NONBLOCK|SOCK_CLOEXEC),
	WHOLE(SOCK_DGRAM), WHOLE(SOCK_DGRAM|SOCK_NONBLOCK), WHOLE(SOCK_DGRAM|SOCK_CLOEXEC),
	WHOLE(SOCK_DGRAM|SOCK_NONBLOCK|SOCK_CLOEXEC), { 0 }
};

const struct name srq_type_constants[] = {
	N(IBV_SRQT_, BASIC), N(IBV_SRQT_, XRC), N(IBV_SRQT_, TM), { 0 }
};

const struct name tag_opcode_constants[] = {
	N(IBV_WR_, TAG_ADD), N(IBV_WR_, TAG_DEL), N(IBV_WR_, TAG_SYNC), { 0 }
};

const struct name transport_constants[] = {
	N(IBV_TRANSPORT_, IB), N(IBV_TRANSPORT_, IWARP), N(IBV_TRANSPORT_, USNIC),
	N(IBV_TRANSPORT_, USNIC_UDP), N(IBV_TRANSPORT_, UNSPECIFIED), { 0 }
};

const struct name visibility_constants[] = {
	N(VISIBILITY_, FOLLOWED), N(VISIBILITY_, SAMPLED), N(VISIBILITY_, DEVICE_MEMORY),
	N(VISIBILITY_, COMPRESSED), N(VISIBILITY_, UNDECODED), { 0 }
};

const struct name wc_opcode_constants[] = {
	N(IBV_WC_, SEND), N(IBV_WC_, RDMA_WRITE), N(IBV_WC_, RDMA_READ), N(IBV_WC_, COMP_SWAP),
	N(IBV_WC_, FETCH_ADD), N(IBV_WC_, BIND_MW), N(IBV_WC_, LOCAL_INV), N(IBV_WC_, TSO),
	{ 8, "FLUSH" }, N(IBV_WC_, ATOMIC_WRITE), N(IBV_WC_, RECV), N(IBV_WC_, RECV_RDMA_WITH_IMM),
	N(IBV_WC_, TM_ADD), N(IBV_WC_, TM_DEL), N(IBV_WC_, TM_SYNC), N(IBV_WC_, TM_RECV),
	N(IBV_WC_, TM_NO_TAG), N(IBV_WC_, DRIVER1), N(IBV_WC_, DRIVER2), N(IBV_WC_, DRIVER3),
	N(KERNEL_, REG_MR), { 0 }
};

const struct name wc_status_constants[] = {
	N(IBV_WC_, SUCCESS), N(IBV_WC_, LOC_LEN_ERR), N(IBV_WC_, LOC_QP_OP_ERR),
	N(IBV_WC_, LOC_EEC_OP_ERR), N(IBV_WC_, LOC_PROT_ERR), N(IBV_WC_, WR_FLUSH_ERR),
	N(IBV_WC_, MW_BIND_ERR), N(IBV_WC_, BAD_RESP_ERR), N(IBV_WC_, LOC_ACCESS_ERR),
	N(IBV_WC_, REM_INV_REQ_ERR), N(IBV_WC_, REM_ACCESS_ERR), N(IBV_WC_, REM_OP_ERR),
	N(IBV_WC_, RETRY_EXC_ERR), N(IBV_WC_, RNR_RETRY_EXC_ERR), N(IBV_WC_, LOC_RDD_VIOL_ERR),
	N(IBV_WC_, REM_INV_RD_REQ_ERR), N(IBV_WC_, REM_ABORT_ERR), N(IBV_WC_, INV_EECN_ERR),
	N(IBV_WC_, INV_EEC_STATE_ERR), N(IBV_WC_, FATAL_ERR), N(IBV_WC_, RESP_TIMEOUT_ERR),
	N(IBV_WC_, GENERAL_ERR), N(IBV_WC_, TM_ERR), N(IBV_WC_, TM_RNDV_INCOMPLETE), { 0 }
};

const struct name wq_state_constants[] = {
	N(IBV_WQS_, RESET), N(IBV_WQS_, RDY), N(IBV_WQS_, ERR), N(IBV_WQS_, UNKNOWN), { 0 }
};

const struct name wr_opcode_constants[] = {
	N(IBV_WR_, RDMA_WRITE), N(IBV_WR_, RDMA_WRITE_WITH_IMM), N(IBV_WR_, SEND),
	N(IBV_WR_, SEND_WITH_IMM), N(IBV_WR_, RDMA_READ), N(IBV_WR_, ATOMIC_CMP_AND_SWP),
	N(IBV_WR_, ATOMIC_FETCH_AND_ADD), N(IBV_WR_, LOCAL_INV), N(IBV_WR_, BIND_MW),
	N(IBV_WR_, SEND_WITH_INV), N(IBV_WR_, TSO), N(IBV_WR_, DRIVER1), { 14, "FLUSH" },
	N(IBV_WR_, ATOMIC_WRITE), N(KERNEL_, REG_MR), N(KERNEL_, RDMA_READ_WITH_INV),
	N(VENDOR_WR_, NOP), N(VENDOR_WR_, UMR), N(VENDOR_WR_, MEMCPY),
	N(VENDOR_WR_, MASKED_CMP_AND_SWP), N(VENDOR_WR_, MASKED_FETCH_AND_ADD), { 0 }
};

const struct name access_constants[] = {
	N(IBV_ACCESS_, LOCAL_WRITE), N(IBV_ACCESS_, REMOTE_WRITE), N(IBV_ACCESS_, REMOTE_READ),
	N(IBV_ACCESS_, REMOTE_ATOMIC), N(IBV_ACCESS_, MW_BIND), N(IBV_ACCESS_, ZERO_BASED),
	N(IBV_ACCESS_, ON_DEMAND), N(IBV_ACCESS_, HUGETLB), { 0x100, "FLUSH_GLOBAL" },
	{ 0x200, "FLUSH_PERSISTENT" }, N(IBV_ACCESS_, RELAXED_ORDERING), { 0 }
};

const struct name addrinfo_flags_constants[] = {
	N(RAI_, PASSIVE), N(RAI_, NUMERICHOST), N(RAI_, NOROUTE), N(RAI_, FAMILY), { 0 }
};

const struct name cq_flags_constants[] = {
	N(IBV_CREATE_CQ_ATTR_, SINGLE_THREADED), N(IBV_CREATE_CQ_ATTR_, IGNORE_OVERRUN), { 0 }
};

const struct name epoll_events_constants[] = {
	WHOLE(EPOLLIN), WHOLE(EPOLLPRI), WHOLE(EPOLLOUT), WHOLE(EPOLLERR), WHOLE(EPOLLHUP),
	WHOLE(EPOLLRDHUP), WHOLE(EPOLLONESHOT), WHOLE(EPOLLET), { 0 }
};

const struct name file_flags_constants[] = {
	WHOLE(O_WRONLY), WHOLE(O_RDWR), WHOLE(O_NONBLOCK), WHOLE(O_ASYNC), { 0 }
};

const struct name protection_constants[] = {
	WHOLE(PROT_READ), WHOLE(PROT_WRITE), WHOLE(PROT_EXEC), { 0 }
};

const struct name message_flags_constants[] = {
	WHOLE(MSG_OOB), WHOLE(MSG_PEEK), WHOLE(MSG_DONTWAIT), WHOLE(MSG_WAITALL),
	WHOLE(MSG_NOSIGNAL), WHOLE(MSG_MORE), WHOLE(MSG_DONTROUTE), WHOLE(MSG_TRUNC), WHOLE(MSG_EOR),
	WHOLE(MSG_ERRQUEUE), WHOLE(MSG_ZEROCOPY), WHOLE(MSG_CMSG_CLOEXEC), { 0 }
};

const struct name qp_create_flags_constants[] = {
	N(IBV_QP_CREATE_, BLOCK_SELF_MCAST_LB), N(IBV_QP_CREATE_, SCATTER_FCS),
	N(IBV_QP_CREATE_, CVLAN_STRIPPING), N(IBV_QP_CREATE_, SOURCE_QPN),
	N(IBV_QP_CREATE_, PCI_WRITE_END_PADDING), { 0 }
};

const struct name qp_mask_constants[] = {
	N(IBV_QP_, STATE), N(IBV_QP_, CUR_STATE), N(IBV_QP_, EN_SQD_ASYNC_NOTIFY),
	N(IBV_QP_, ACCESS_FLAGS), N(IBV_QP_, PKEY_INDEX), N(IBV_QP_, PORT), N(IBV_QP_, QKEY),
	N(IBV_QP_, AV), N(IBV_QP_, PATH_MTU), N(IBV_QP_, TIMEOUT), N(IBV_QP_, RETRY_CNT),
	N(IBV_QP_, RNR_RETRY), N(IBV_QP_, RQ_PSN), N(IBV_QP_, MAX_QP_RD_ATOMIC),
	N(IBV_QP_, ALT_PATH), N(IBV_QP_, MIN_RNR_TIMER), N(IBV_QP_, SQ_PSN),
	N(IBV_QP_, MAX_DEST_RD_ATOMIC), N(IBV_QP_, PATH_MIG_STATE), N(IBV_QP_, CAP),
	N(IBV_QP_, DEST_QPN), N(IBV_QP_, RATE_LIMIT), { 0 }
};

const struct name rereg_flags_constants[] = {
	N(IBV_REREG_MR_, CHANGE_TRANSLATION), N(IBV_REREG_MR_, CHANGE_PD),
	N(IBV_REREG_MR_, CHANGE_ACCESS), { 0 }
};

const struct name send_flags_constants[] = {
	N(IBV_SEND_, FENCE), N(IBV_SEND_, SIGNALED), N(IBV_SEND_, SOLICITED), N(IBV_SEND_, INLINE),
	N(IBV_SEND_, IP_CSUM), { 0 }
};

const struct name send_ops_constants[] = {
	N(IBV_QP_EX_WITH_, RDMA_WRITE), N(IBV_QP_EX_WITH_, RDMA_WRITE_WITH_IMM),
	N(IBV_QP_EX_WITH_, SEND), N(IBV_QP_EX_WITH_, SEND_WITH_IMM), N(IBV_QP_EX_WITH_, RDMA_READ),
	N(IBV_QP_EX_WITH_, ATOMIC_CMP_AND_SWP), N(IBV_QP_EX_WITH_, ATOMIC_FETCH_AND_ADD),
	N(IBV_QP_EX_WITH_, LOCAL_INV), N(IBV_QP_EX_WITH_, BIND_MW),
	N(IBV_QP_EX_WITH_, SEND_WITH_INV), N(IBV_QP_EX_WITH_, TSO), { 0x800, "FLUSH" },
	N(IBV_QP_EX_WITH_, ATOMIC_WRITE), { 0 }
};

const struct name srq_mask_constants[] = {
	N(IBV_SRQ_, MAX_WR), N(IBV_SRQ_, LIMIT), { 0 }
};

const struct name wc_fields_constants[] = {
	N(IBV_WC_EX_WITH_, BYTE_LEN), N(IBV_WC_EX_WITH_, IMM), N(IBV_WC_EX_WITH_, QP_NUM),
	N(IBV_WC_EX_WITH_, SRC_QP), N(IBV_WC_EX_WITH_, SLID), N(IBV_WC_EX_WITH_, SL),
	N(IBV_WC_EX_WITH_, DLID_PATH_BITS), N(IBV_WC_EX_WITH_, COMPLETION_TIMESTAMP),
	N(IBV_WC_EX_WITH_, CVLAN), N(IBV_WC_EX_WITH_, FLOW_TAG), N(IBV_WC_EX_WITH_, TM_INFO),
	N(IBV_WC_EX_WITH_, COMPLETION_TIMESTAMP_WALLCLOCK), { 0 }
};

const struct name wc_flags_constants[] = {
	N(IBV_WC_, GRH), N(IBV_WC_, WITH_IMM), N(IBV_WC_, IP_CSUM_OK), N(IBV_WC_, WITH_INV),
	N(IBV_WC_, TM_SYNC_REQ), N(IBV_WC_, TM_MATCH), N(IBV_WC_, TM_DATA_VALID), { 0 }
};

const struct name wq_mask_constants[] = {
	N(IBV_WQ_ATTR_, STATE), N(IBV_WQ_ATTR_, CURR_STATE), N(IBV_WQ_ATTR_, FLAGS), { 0 }
};
// clang-format on
