// SPDX-License-Identifier: MIT
/* Makes a mistake through a library: wrapped {register | post | coroutine}. */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "wrapper.h"

static void set_up(const char *what)
{
	int refused = !strcmp(what, "post") ? wrapper_post_wrongly() : wrapper_register_wrongly();

	printf("refused %d\n", refused);
	fflush(stdout);
	getchar();
}

/* Coroutine libraries leave anything where the first function's return address would be. */
static void coroutine(void)
{
	((void **)__builtin_frame_address(0))[1] = (void *)0x1234;
	set_up("register");
	_exit(1);
}

int main(int argc, char **argv)
{
	static char stack[1 << 20];
	ucontext_t context;

	if (argc > 1 && !strcmp(argv[1], "coroutine")) {
		getcontext(&context);
		context.uc_stack = (stack_t){ stack, 0, sizeof(stack) };
		makecontext(&context, coroutine, 0);
		setcontext(&context);
	}
	set_up(argc > 1 ? argv[1] : "");
	return 1;
}
