// SPDX-License-Identifier: MIT
/* Creates many objects on the null device, and destroys them: many_objects mrs|qps COUNT */
#include <string.h>

#include "rig.h"

int main(int argc, char **argv)
{
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	void **objects = count ? calloc(count, sizeof(*objects)) : NULL;

	if (!objects)
		errx(2, "usage: many_objects mrs|qps COUNT");

	struct rig rig = rig_open("null0");
	bool regions = !strcmp(argv[1], "mrs");

	for (size_t i = 0; i < count; i++)
		objects[i] = regions ? (void *)must(ibv_reg_mr(rig.pd, rig.buffer + i % RIG_BUFFER,
							       1, RIG_ACCESS)) :
				       (void *)rig_loop(&rig, 1);
	for (size_t i = 0; i < count; i++)
		must_succeed(regions ? ibv_dereg_mr(objects[i]) : ibv_destroy_qp(objects[i]));
	free(objects);
	rig_close(&rig);
	return 0;
}
