// SPDX-License-Identifier: MIT
/* The QPs of a process that is not traced, and whether their PSNs move. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "outside.h"
#include "rdmares/psns.h"

#define PSN_MASK 0xffffff

struct qp_readings {
	struct rdmares first;
	struct rdmares second;
	bool has_second;
};

struct qp_readings *qp_readings_begin(void)
{
	struct qp_readings *readings = allocate(sizeof(*readings));

	rdmares_read(&readings->first, NULL);
	return readings;
}

static bool has_psns(const struct rdmares_object *qp)
{
	return qp && qp->qp.sq_psn != RDMARES_NONE && qp->qp.rq_psn != RDMARES_NONE;
}

void qp_readings_compare(struct qp_readings *readings, pid_t pid, record_taker *take, void *context)
{
	if (!readings->has_second)
		rdmares_read(&readings->second, &readings->first);
	readings->has_second = true;
	rdmares_for_each(qp, &readings->second, RDMARES_QP) {
		const struct rdmares_device *device = rdmares_device(&readings->second, qp->device);

		if (qp->owner.pid != pid || !device)
			continue;

		const struct rdmares_object *before =
			rdmares_find(&readings->first, RDMARES_QP, qp->device, qp->id);
		qp_sample_event sample = {
			{ .size = sizeof(sample), .event = EVENT_qp_sample },
			.qp_num = qp->qp.lqpn,
			.qp_type = qp->qp.type,
			.qp_state = qp->qp.state,
			.dest_qp_num = qp->qp.rqpn == RDMARES_NONE ? 0 : qp->qp.rqpn,
		};

		snprintf(sample.device, sizeof(sample.device), "%s", device->name);
		sample.psns_known =
			has_psns(qp) && has_psns(before) && psns_are_live(device, &qp->qp);
		if (sample.psns_known) {
			sample.sq_moved = (qp->qp.sq_psn - before->qp.sq_psn) & PSN_MASK;
			sample.rq_moved = (qp->qp.rq_psn - before->qp.rq_psn) & PSN_MASK;
		}
		take(&sample.head, context);
	}
}

void qp_readings_free(struct qp_readings *readings)
{
	if (!readings)
		return;
	rdmares_free(&readings->first);
	rdmares_free(&readings->second);
	free(readings);
}
