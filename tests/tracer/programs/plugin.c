// SPDX-License-Identifier: MIT
/* A plug-in that brings libibverbs in with it, as UCX's and libfabric's do. */
#include <dlfcn.h>

#include "rig.h"

uint32_t plugin_run(void);
void *plugin_next(const char *name);

/* Returns the lkey of its region, which tells the copies of the stand-in apart. */
uint32_t plugin_run(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 4);
	uint32_t lkey = rig.mr->lkey;

	rig_traffic(&rig, qp, 0, 3);
	must_succeed(ibv_destroy_qp(qp));
	rig_close(&rig);
	return lkey;
}

void *plugin_next(const char *name)
{
	void *volatile found = dlsym(RTLD_NEXT, name);

	return found;
}
