# SPDX-License-Identifier: MIT
"""Throw-away QEMU guests that see the host's files and have Soft-RoCE devices."""
