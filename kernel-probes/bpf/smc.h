/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's types for sockets and SMC, declared in the manner of kernel.h, and its constants. */
#pragma once

#include "kernel.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode {
	unsigned long i_ino;
};

struct file___counted {
	struct {
		__s64 counter;
	} f_count;
};

/* Since Linux 6.13. The counter is one less than the number of references. */
struct file___with_ref {
	struct {
		struct {
			__s64 counter;
		} refcnt;
	} f_ref;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct eventpoll {
	struct file *file;
};

struct epitem {
	struct hlist_node fllink;
	struct {
		int fd;
	} ffd;
	struct eventpoll *ep;
};

struct thread_info {
	__u32 status;
};

struct task_struct___x86 {
	struct thread_info thread_info;
};

struct pt_regs {
	unsigned long orig_ax;
};

struct msghdr {
	unsigned int msg_flags;
};

struct sock {
	struct {
		__u32 skc_daddr, skc_rcv_saddr;
		__u16 skc_dport;
		unsigned short skc_family;
		unsigned char skc_state;
		struct {
			struct {
				__u32 u6_addr32[4];
			} in6_u;
		} skc_v6_daddr, skc_v6_rcv_saddr;
	} __sk_common;
	__u16 sk_protocol;
	int sk_err;
	struct socket *sk_socket;
};

struct tcp_sock {
	__u8 nonagle : 4;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct work_struct {
	void *func;
};

struct smc_link {
	char ibname[64];
};

union smc_host_cursor {
	struct {
		__u16 wrap;
		__u32 count;
	};
};

struct smc_sock {
	struct sock sk;
	struct socket *clcsock; /* the TCP socket that makes the connection */
	struct {
		struct smc_link *lnk;
		union smc_host_cursor tx_curs_prep, tx_curs_sent;
	} conn;
	struct work_struct connect_work;
	bool use_fallback;
	int fallback_rsn;
	__u32 peer_diagnosis;
};

#pragma clang attribute pop

enum {
	AF_INET = 2,
	AF_INET6 = 10,
	SOCK_STREAM = 1,
	SOCK_TYPE_MASK = 0xf,
	IPPROTO_TCP = 6,
	IPPROTO_SMC = 256,
	IPPROTO_MPTCP = 262,
	TCP_NAGLE_CORK = 2,
	SHUT_RD = 0,
	SHUT_WR = 1,
	SHUT_RDWR = 2,
	MAY_READ = 4,
	MSG_DONTWAIT = 0x40,
	MSG_MORE = 0x8000,
	MSG_SPLICE_PAGES = 0x8000000,
	SMC_INIT = 2,
	SMC_CLOSED = 7,
	SMC_LISTEN = 10,

	/* These have x86-64's values. */
	O_NONBLOCK = 04000,
	TS_COMPAT = 2,
	SYS_SPLICE = 275,
	SIGCHLD = 17,
	SIGSTOP = 19,
	EPERM = 1,
	EINVAL = 22,
	EPIPE = 32,
	ENOBUFS = 105,
	ENOTCONN = 107,
	ECONNREFUSED = 111,
	EINPROGRESS = 115,
};
