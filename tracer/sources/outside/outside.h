/* SPDX-License-Identifier: MIT */
/* Facts about a running process and its host that are seen from outside, as records. */
#pragma once

#include <sys/types.h>

#include "ibvtrace/segment_reader.h"

uint64_t process_cpu_ns(pid_t pid);
bool process_is_stopped(pid_t pid);

/* The records of these three lack their pid and time. */
process_state_event read_process_state(pid_t pid, const struct segment_view *segment);
/* For a process that is not traced, and so has no record of its own. */
struct record *read_untraced_process(union record_buffer *buffer, pid_t pid);
/* Returns false if it has no connection to another host, or this host has no active RDMA port. */
bool read_tcp_traffic(tcp_traffic_event *traffic, pid_t pid);

bool host_has_active_port(void);

typedef void record_taker(struct record *record, void *context);

/* Gives the count of each CQ's empty polls, which leave no records. */
void sample_empty_polls(const struct segment_view *segment, record_taker *take, void *context);

/* A first reading, to be compared with a later one. NULL if this build cannot take it. */
struct port_counters *port_counters_read(void);
/* Gives a port_counter record for each error or congestion counter that has grown since. */
void port_counters_compare(struct port_counters *first, record_taker *take, void *context);
void port_counters_free(struct port_counters *counters);

/* The same for the QPs that netlink lists. Gives a qp_sample record for each QP of a process. */
struct qp_readings *qp_readings_begin(void);
void qp_readings_compare(struct qp_readings *readings, pid_t pid, record_taker *take,
			 void *context);
void qp_readings_free(struct qp_readings *readings);

/*
 * The same for a process's threads. Gives a thread_state record for each, and before it a module
 * record for each file that its stack is the first to be in.
 */
struct thread_readings *thread_readings_begin(pid_t pid);
void thread_readings_compare(struct thread_readings *first, record_taker *take, void *context);
void thread_readings_free(struct thread_readings *readings);
