/* SPDX-License-Identifier: MIT */
#pragma once

/* Each returns 1 if the mistake was refused. */
int wrapper_register_wrongly(void);
int wrapper_post_wrongly(void);

/* Says so on `calling`, waits for a byte on `go`, makes calls, and says so again. */
void wrapper_call_later(int calling, int go);
