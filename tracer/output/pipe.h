/* SPDX-License-Identifier: MIT */
/* -o '|COMMAND', as strace has it. */
#pragma once

/* Returns the descriptor to write to, or -1 and errno. `done` is for the function below. */
int pipe_to_command(const char *command, int *done);
/* Call it once that descriptor is closed, so that the command's output precedes the next prompt. */
void wait_for_piped_command(int done);
