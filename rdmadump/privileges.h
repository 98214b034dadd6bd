/* SPDX-License-Identifier: MIT */
#pragma once

/* Exits unless `user`, which may be NULL, exists. For use before anything has been done. */
void privileges_check_user(const char *user);

/*
 * Gives up every capability for good. Root also becomes `user`; without one, whoever ran sudo, or
 * else nobody.
 */
void privileges_drop(const char *user);
