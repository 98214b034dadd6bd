/* SPDX-License-Identifier: MIT */
/* A scenario is a server and a client, each in a process of its own. */
#pragma once

#include <rdmamsg.h>
#include <stdbool.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct scenario {
	const char *name;
	/* The server runs in the child, which the client may stop or kill. */
	void (*server)(void);
	void (*client)(void);
	int peer_timeout_ms;
	bool server_is_killed;
};

/* Each ends with an empty entry. */
extern const struct scenario transfer_scenarios[], flow_scenarios[], failure_scenarios[],
	process_scenarios[], sharing_scenarios[];

extern struct rdmamsg *listener;
extern pid_t server_pid;
extern bool is_rdma;

#define EXPECT(value, wanted) expect(value, wanted, #value, __FILE__, __LINE__)
#define EXPECT_TRUE(condition) EXPECT(!!(condition), 1)
void expect(long long value, long long wanted, const char *what, const char *file, int line);

/* Accepts in the server, and connects in the client. */
struct rdmamsg *open_connection(void);
struct rdmamsg *dial(int flags);

/* Says "connected", and waits for a line from the test, which changes the network meanwhile. */
void await_cue(void);

/* Returns when the other process has called it too. It does not use the library. */
void meet(void);
void tell(size_t number);
size_t hear(void);

/* Data that depends on the seed and the position. */
char *pattern(size_t size, size_t seed);
bool is_pattern(const void *data, size_t size, size_t seed);
void send_pattern(struct rdmamsg *conn, size_t size, size_t seed, int flags);
void receive_pattern(struct rdmamsg *conn, size_t size, size_t seed);

size_t pinned_kib(void);
struct rdmamsg_stats stats_of(struct rdmamsg *handle);
/* Those of `events` that the handle's descriptor shows within the timeout. */
int poll_for(struct rdmamsg *handle, short events, int timeout_ms);
/* Both ends call it once they have received everything. */
void finish(struct rdmamsg *conn);
