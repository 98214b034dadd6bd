/* SPDX-License-Identifier: MIT */
/* --inject in control calls. Call these only if `tracer.injects`, and in THREAD_BUSY. */
#pragma once

#include "../call.h"

/* The first marks the call's entry, and the second follows its publication. */
void inject_before_call(struct call *call);
void inject_into_call(struct call *call);
void inject_after_call(struct call *call);
