// SPDX-License-Identifier: MIT
package rdmamsg;

/** In the order of the C library's numbers. */
public enum Transport { ANY, RDMA, TCP }
