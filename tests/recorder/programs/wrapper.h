/* SPDX-License-Identifier: MIT */
#pragma once

/* Each returns 1 if the mistake was refused. */
int wrapper_register_wrongly(void);
int wrapper_post_wrongly(void);
