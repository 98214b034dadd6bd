// SPDX-License-Identifier: MIT
/* Takes EFA's rings as libfabric's direct path does, and plays the adapter by failing a send. */
#include <dlfcn.h>
#include <infiniband/efadv.h>
#include <string.h>
#include <sys/mman.h>

#include "rig.h"

/* The start of struct efadv_wq_attr and of struct efadv_cq_attr, and room for the rest. */
struct ring {
	uint64_t comp_mask;
	uint8_t *buffer;
	uint8_t rest[16 + 8];
};

int main(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 16);
	void *library = must(dlopen("libefa.so.1", RTLD_NOW));
	int (*query_qp)(struct ibv_qp *, struct ring *, struct ring *, uint32_t) =
		must(dlsym(library, "efadv_query_qp_wqs"));
	int (*query_cq)(struct ibv_cq *, struct ring *, uint32_t) =
		must(dlsym(library, "efadv_query_cq"));
	struct ring rings[3] = { 0 };

	attr.qp_type = IBV_QPT_DRIVER;
	attr.cap.max_send_sge = attr.cap.max_recv_sge = 1;
	attr.cap.max_inline_data = 0;

	struct ibv_qp *qp =
		must(efadv_create_driver_qp(rig.pd, (void *)&attr, EFADV_QP_DRIVER_TYPE_SRD));

	must_succeed(query_qp(qp, &rings[0], &rings[1], sizeof(*rings)));
	must_succeed(query_cq(rig.cq, &rings[2], sizeof(*rings)));
	must_succeed(mprotect(rings[2].buffer, 1, PROT_READ | PROT_WRITE));
	/* Request 7 has status 5, an invalid lkey, on the first lap and from a send queue. */
	memcpy(rings[2].buffer, (uint8_t[]){ 7, 0, 5, 3, qp->qp_num, qp->qp_num >> 8 }, 6);
	return 0;
}
