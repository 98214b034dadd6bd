/* SPDX-License-Identifier: MIT */
/* ibvtrace exits as CMD did, and with these for its own failures, as env(1) does. */
#pragma once

enum {
	EXIT_OURS = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define WITHOUT_LTTNG "this ibvtrace was built without LTTng (meson option 'lttng')"
