# SPDX-License-Identifier: MIT
"""Runs a command natively, in namespaces where rdma-core finds a software adapter."""
