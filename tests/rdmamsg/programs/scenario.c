// SPDX-License-Identifier: MIT
/* msg_scenario NAME rdma|tcp HOST [SOURCE]: runs a scenario, and checks that it leaked nothing. */
#include "scenario.h"

#include <dirent.h>
#include <malloc.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Long enough for a machine that is busy with much else. */
#define PATIENCE_MS 150000
/* What libc and the verbs libraries keep for themselves. */
#define HEAP_SLACK (96 * KIB)

struct rdmamsg *listener;
pid_t server_pid;
bool is_rdma;

static struct rdmamsg_options options;
static const char *host;
static char port[16];
static int other_process;

void expect(long long value, long long wanted, const char *what, const char *file, int line)
{
	if (value == wanted)
		return;
	fprintf(stderr, "%s:%d: in the %s, %s is %lld, not %lld (last reason: %s)\n", file, line,
		server_pid ? "client" : "server", what, value, wanted, rdmamsg_reason());
	exit(EXIT_FAILURE);
}

void tell(size_t number)
{
	EXPECT(write(other_process, &number, sizeof(number)), sizeof(number));
}

size_t hear(void)
{
	size_t number;

	EXPECT(read(other_process, &number, sizeof(number)), sizeof(number));
	return number;
}

void meet(void)
{
	tell(0);
	hear();
}

void await_cue(void)
{
	meet();
	if (server_pid) {
		puts("connected");
		fflush(stdout);
		getchar();
	}
	meet();
}

struct rdmamsg *dial(int flags)
{
	struct rdmamsg_options wanted = options;
	struct rdmamsg *conn;

	wanted.flags = flags;
	EXPECT(rdmamsg_connect(&conn, host, port, &wanted), 0);
	return conn;
}

struct rdmamsg *open_connection(void)
{
	struct rdmamsg *conn = server_pid ? dial(0) : NULL;

	if (!conn)
		EXPECT(rdmamsg_accept(listener, &conn, 0), 0);
	EXPECT(rdmamsg_transport(conn), options.transport);
	return conn;
}

static uint64_t word_at(size_t index, size_t seed)
{
	return (index + 1 + (seed << 32)) * UINT64_C(0x9e3779b97f4a7c15);
}

char *pattern(size_t size, size_t seed)
{
	uint64_t *words = malloc(size + sizeof(*words));

	for (size_t i = 0; i <= size / sizeof(*words); i++)
		words[i] = word_at(i, seed);
	return (char *)words;
}

bool is_pattern(const void *data, size_t size, size_t seed)
{
	const uint64_t *words = data;
	size_t whole = size / sizeof(*words);
	uint64_t last = word_at(whole, seed);

	for (size_t i = 0; i < whole; i++) {
		if (words[i] != word_at(i, seed))
			return false;
	}
	return memcmp(&words[whole], &last, size % sizeof(last)) == 0;
}

void send_pattern(struct rdmamsg *conn, size_t size, size_t seed, int flags)
{
	char *data = pattern(size, seed);

	EXPECT(rdmamsg_send(conn, data, size, flags), 0);
	free(data);
}

void receive_pattern(struct rdmamsg *conn, size_t size, size_t seed)
{
	char *buffer = malloc(size + 1);

	buffer[size] = '!';
	EXPECT(rdmamsg_recv(conn, buffer, size, 0), size);
	EXPECT_TRUE(is_pattern(buffer, size, seed));
	EXPECT(buffer[size], '!');
	free(buffer);
}

struct rdmamsg_stats stats_of(struct rdmamsg *handle)
{
	struct rdmamsg_stats stats;

	EXPECT(rdmamsg_get_stats(handle, &stats), 0);
	return stats;
}

int poll_for(struct rdmamsg *handle, short events, int timeout_ms)
{
	struct pollfd query = { rdmamsg_fd(handle), events };

	EXPECT_TRUE(poll(&query, 1, timeout_ms) >= 0);
	return query.revents & events;
}

void finish(struct rdmamsg *conn)
{
	EXPECT(rdmamsg_shutdown(conn), 0);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), RDMAMSG_EOF);
	EXPECT(rdmamsg_close(conn), 0);
}

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;

	while (directory && readdir(directory))
		count++;
	if (directory)
		closedir(directory);
	return count;
}

size_t pinned_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	size_t kib = 0;

	while (status && fgets(line, sizeof(line), status)) {
		if (strncmp(line, "VmPin:", 6) == 0)
			kib = strtoul(line + 6, NULL, 10);
	}
	if (status)
		fclose(status);
	return kib;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void serve(const struct scenario *scenario)
{
	struct sockaddr_storage address;

	EXPECT(rdmamsg_listen(&listener, host, "0", &options), 0);
	EXPECT(rdmamsg_local_address(listener, &address), 0);

	uint16_t number = ntohs(((struct sockaddr_in *)&address)->sin_port);

	snprintf(port, sizeof(port), "%u", number);
	tell(number);
	scenario->server();
	EXPECT(rdmamsg_close(listener), 0);
}

static void call(const struct scenario *scenario)
{
	snprintf(port, sizeof(port), "%zu", hear());
	scenario->client();
}

static void run_without_leaks(const struct scenario *scenario)
{
	/* librdmacm opens each device once, and keeps it. */
	if (is_rdma)
		rdma_free_devices(rdma_get_devices(NULL));

	int descriptors = count_entries("/proc/self/fd");
	int threads = count_entries("/proc/self/task");
	size_t heap = heap_in_use();

	(server_pid ? call : serve)(scenario);

	/* A non-blocking handle is freed in the background, by a thread that then ends. */
	for (int tries = 0; count_entries("/proc/self/task") > threads && tries < 60000; tries++)
		usleep(1000);
	EXPECT(count_entries("/proc/self/task"), threads);
	EXPECT(count_entries("/proc/self/fd"), descriptors);
	EXPECT(pinned_kib(), 0);

	/* A tracer keeps tables of its own. */
	if (!getenv("LD_PRELOAD"))
		EXPECT_TRUE(heap_in_use() < heap + HEAP_SLACK);
}

static const struct scenario *find_scenario(const char *name)
{
	const struct scenario *lists[] = { transfer_scenarios, flow_scenarios, failure_scenarios,
					   process_scenarios, sharing_scenarios };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		for (const struct scenario *at = lists[i]; at->name; at++) {
			if (strcmp(at->name, name) == 0)
				return at;
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	const struct scenario *scenario = argc >= 4 ? find_scenario(argv[1]) : NULL;
	int pair[2], status;

	if (!scenario) {
		fprintf(stderr, "usage: msg_scenario NAME rdma|tcp HOST [SOURCE]\n");
		return 2;
	}
	is_rdma = strcmp(argv[2], "rdma") == 0;
	host = argv[3];
	options = (struct rdmamsg_options){
		.source = argv[4],
		.transport = is_rdma ? RDMAMSG_RDMA : RDMAMSG_TCP,
		.connect_timeout_ms = PATIENCE_MS,
		.peer_timeout_ms =
			scenario->peer_timeout_ms ? scenario->peer_timeout_ms : PATIENCE_MS,
	};

	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	server_pid = fork();
	other_process = pair[server_pid != 0];
	close(pair[server_pid == 0]);
	run_without_leaks(scenario);

	if (server_pid) {
		EXPECT(waitpid(server_pid, &status, 0), server_pid);
		EXPECT(status, scenario->server_is_killed ? SIGKILL : 0);
	}
	return EXIT_SUCCESS;
}
