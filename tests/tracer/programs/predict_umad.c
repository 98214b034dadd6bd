// SPDX-License-Identifier: MIT
/* libibumad, on Soft-RoCE. */
#include <arpa/inet.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "predict.h"

#define CLASS 0x09 /* a vendor's */
#define MAD_SIZE 256

static void *make_request(void)
{
	void *umad = must(umad_alloc(1, umad_size() + MAD_SIZE));
	ib_mad_addr_t *address = umad_get_mad_addr(umad);

	*(struct umad_hdr *)umad_get_mad(umad) = (struct umad_hdr){
		1, CLASS, 1, UMAD_METHOD_GET, .tid = htobe64(0x42), .attr_id = htobe16(0x10)
	};
	umad_set_addr(umad, 0, 1, 0, UMAD_QKEY);
	address->grh_present = 1;
	address->gid_index = 1;
	address->hop_limit = 64;
	inet_pton(AF_INET6, "::ffff:192.0.2.1", address->gid);
	return umad;
}

static void mads(void)
{
	long methods[16 / sizeof(long)] = { 1 << UMAD_METHOD_GET };
	int port = umad_open_port("rxe0", 1);
	int agent = umad_register(port, CLASS, 1, 0, methods);
	void *umad = make_request();
	uint32_t other;

	predict("umad_open_port(ca_name=\"rxe0\", portnum=1) = %d", port);
	predict("umad_register(portid=%d, mgmt_class=*, class_version=1, rmpp_version=0) = %d",
		port, agent);
	must_succeed(umad_send(port, agent, umad, MAD_SIZE, 0, 0));
	predict("umad_send(portid=%d, agentid=%d, transaction_id=0x42, mgmt_class=*, method=GET, attr_id=0x10, mad_status=0x0, attr_mod=0x0, lid=0, qpn=1, length=256, timeout_ms=0, retries=0) = 0",
		port, agent);
	umad_poll(port, 60000);
	predict("umad_poll(portid=%d, timeout_ms=60000) = 0", port);
	umad_recv(port, umad, &(int){ MAD_SIZE }, 1000);
	predict("umad_recv(portid=%d, timeout_ms=1000) = %d {transaction_id=0x*42, mgmt_class=*, method=GET, attr_id=0x10, *, qpn=1, length=256, status=0}",
		port, agent);
	umad_register_oui(port, 0x30, 0, (uint8_t[]){ 1, 2, 3 }, NULL);
	predict("umad_register_oui(portid=%d, mgmt_class=*, class_version=1, rmpp_version=0) = 1",
		port);
	umad_register2(port, &(struct umad_reg_attr){ CLASS + 1, 2 }, &other);
	predict("umad_register2(portid=%d, mgmt_class=*, class_version=2, rmpp_version=0) = 0 {agentid=2}",
		port);
	umad_unregister(port, agent);
	predict("umad_unregister(portid=%d, agentid=%d) = 0", port, agent);
	umad_close_port(port);
	predict("umad_close_port(portid=%d) = 0", port);
}

const struct family families[] = { { "mads", mads }, { 0 } };
