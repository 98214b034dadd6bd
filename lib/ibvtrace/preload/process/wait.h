/* SPDX-License-Identifier: MIT */
#pragma once

/* Call this after a registration. If fork protection is on, crashed children are then reported. */
void note_fork_protection(void);
