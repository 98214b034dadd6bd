/* SPDX-License-Identifier: MIT */
/*
 * SMC, the kernel's own stream sockets over RDMA. This needs libc alone and never calls malloc(),
 * since rdmarun's preload library uses it inside other programs.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define SMC_FAMILY 43	    /* AF_SMC */
#define SMC_IP_PROTOCOL 256 /* IPPROTO_SMC, since Linux 6.11 */
#define SMC_EID_LENGTH 32

/* The name of the process that holds the sockets of rdmarun's command. */
#define SMC_SUPERVISOR_NAME "smc-supervisor"

/* These have the kernel's numbers. */
enum smc_mode {
	SMC_MODE_RDMA,
	SMC_MODE_TCP,
	SMC_MODE_MEMORY, /* SMC-D, within one machine */
};

struct smc_socket {
	uint64_t inode; /* 0 once its program has closed it */
	bool is_connected;
	enum smc_mode mode;
	uint32_t reason; /* of a fall-back to TCP */
	uint32_t peer_reason;
	char device[64];
	uint8_t device_port;
	/* IPv4 addresses are mapped into IPv6. The kernel gives none for IPPROTO_SMC sockets. */
	struct in6_addr local, remote;
	uint16_t local_port, remote_port;
};

/* Visits this network namespace's sockets until `visit` returns false. Returns 0 or -errno. */
int smc_visit_sockets(bool (*visit)(const struct smc_socket *socket, void *context), void *context);

/* The same for the TCP connections beneath them and all others, with only addresses and ports. */
int smc_visit_tcp_sockets(bool (*visit)(const struct smc_socket *socket, void *context),
			  void *context);

/* Why a socket fell back to TCP, as a clause. */
const char *smc_reason_text(uint32_t reason);

/* Asking the kernel anything else about SMC may load its module. */
bool smc_is_loaded(void);

/* Two hosts use SMC-R version 2 only if they share an enterprise ID. These return -errno. */
int smc_count_eids(void);
int smc_add_eid(const char *name);
