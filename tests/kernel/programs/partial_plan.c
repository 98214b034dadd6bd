// SPDX-License-Identifier: MIT
/* Loads a plan of which only one feature can work, and prints what the user would be told. */
#include <stdio.h>

#include "kernel-probes/plans.h"

int main(void)
{
	static const struct feature features[] = {
		{ "ghosts", "rdma_rxe", { { "request", "rxe_no_such_function" } } },
		{ "absentees", "no_such_module", { { "request", "no_such_function" } } },
		/* The program reads two arguments, and this function has one. */
		{ "misfits", "rdma_rxe", { { "response", "rxe_rcv" } } },
		{ "sends", "rdma_rxe", { { "send", "rxe_xmit_packet" } }, .is_essential = true },
	};
	struct probe_plan plan = { IMAGE_BYTES, features, sizeof(features) / sizeof(*features) };
	struct buf messages = { 0 };
	struct probes *probes = probes_load(&plan, &messages);
	bool works = probes && probes_attach(probes, &messages);

	fputs(buf_text(&messages), stdout);
	buf_free(&messages);
	probes_close(probes);
	return !works;
}
