// SPDX-License-Identifier: MIT
/* What any preloaded library costs a process at its start. */
int empty_preload;
