// SPDX-License-Identifier: MIT
/*
 * Two processes on UCX: ucx_exchange SCENARIO [COUNT]. The first acts on the second's memory.
 *
 *   count      COUNT each of puts of 40 and 3000 bytes, gets of 5000, atomics, and sends of 100
 *   threads    COUNT puts of 40 bytes from each of 4 threads that share the worker
 *   bounds     a put that ends past the region
 *   stale      a put after the region was deregistered
 *   killed     a put after the second process was killed
 *   stuck      a put past the region, after which it prints its pid and waits without polling
 *   fork       COUNT puts, a child that starts and stops a UCX of its own, and COUNT more
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define REGION 65536
#define THREADS 4

#define check(call)                                                           \
	do {                                                                  \
		ucs_status_t status_ = (call);                                \
		if (status_ != UCS_OK)                                        \
			errx(2, "%s: %s", #call, ucs_status_string(status_)); \
	} while (0)

static const ucp_request_param_t plain;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h ep;
static ucp_mem_h memory;
static ucp_rkey_h rkey;
static char *region;
static uint64_t remote;
static int peer;
static long count;

static void tell(const void *data, size_t size)
{
	if (send(peer, data, size, 0) < 0)
		err(2, "cannot reach the other process");
}

/* The other process may need ours to make progress before it can answer. */
static void hear(void *data, size_t size)
{
	ssize_t got;

	while ((got = recv(peer, data, size, MSG_DONTWAIT)) < 0) {
		if (!ucp_worker_progress(worker))
			sched_yield();
	}
	if (!got)
		exit(3);
}

static void barrier(void)
{
	char byte = 0;

	tell(&byte, 1);
	hear(&byte, 1);
}

static ucs_status_t wait_for(ucs_status_ptr_t request)
{
	ucs_status_t status;

	if (!UCS_PTR_IS_PTR(request))
		return UCS_PTR_STATUS(request);
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
		if (!ucp_worker_progress(worker))
			sched_yield();
	}
	ucp_request_free(request);
	return status;
}

/* UCX holds what finds no room in the ring, and posts it from inside the progress call. */
static void release(ucs_status_ptr_t request)
{
	if (UCS_PTR_IS_PTR(request))
		ucp_request_free(request);
	else
		check(UCS_PTR_STATUS(request));
}

static ucs_status_t flush(void)
{
	return wait_for(ucp_ep_flush_nbx(ep, &plain));
}

static void start(bool threaded)
{
	const ucp_params_t features = { UCP_PARAM_FIELD_FEATURES |
						UCP_PARAM_FIELD_MT_WORKERS_SHARED,
					UCP_FEATURE_RMA | UCP_FEATURE_TAG | UCP_FEATURE_AMO64,
					.mt_workers_shared = threaded };
	const ucp_worker_params_t mode = { UCP_WORKER_PARAM_FIELD_THREAD_MODE,
					   threaded ? UCS_THREAD_MODE_MULTI :
						      UCS_THREAD_MODE_SINGLE };
	static char theirs[8192];
	ucp_address_t *address;
	void *key;
	size_t size;

	region = mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(ucp_init(&features, NULL, &context));
	check(ucp_worker_create(context, &mode, &worker));
	check(ucp_mem_map(context,
			  &(ucp_mem_map_params_t){ UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
							   UCP_MEM_MAP_PARAM_FIELD_LENGTH,
						   region, REGION },
			  &memory));
	check(ucp_worker_get_address(worker, &address, &size));
	tell(address, size);
	hear(theirs, sizeof(theirs));
	check(ucp_ep_create(worker,
			    &(ucp_ep_params_t){ UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, (void *)theirs },
			    &ep));
	check(ucp_rkey_pack(context, memory, &key, &size));
	tell(key, size);
	hear(theirs, sizeof(theirs));
	check(ucp_ep_rkey_unpack(ep, theirs, &rkey));
	tell(&region, sizeof(region));
	hear(&remote, sizeof(remote));
	check(flush());
	barrier();
}

static void stop(void)
{
	barrier();
	ucp_rkey_destroy(rkey);
	wait_for(ucp_ep_close_nbx(ep, &plain));
	barrier();
	ucp_mem_unmap(context, memory);
	ucp_worker_destroy(worker);
	ucp_cleanup(context);
}

static void *put_small(void *unused)
{
	for (long i = 0; i < count; i++)
		release(ucp_put_nbx(ep, region, 40, remote + 64, rkey, &plain));
	check(flush());
	return NULL;
}

static void send_every_kind(void)
{
	const ucp_request_param_t word = { UCP_OP_ATTR_FIELD_DATATYPE,
					   .datatype = ucp_dt_make_contig(8) };
	static const uint64_t one = 1;

	put_small(NULL);
	for (long i = 0; i < count; i++) {
		release(ucp_put_nbx(ep, region, 3000, remote + 8192, rkey, &plain));
		release(ucp_get_nbx(ep, region + 16384, 5000, remote + 16384, rkey, &plain));
		release(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &one, 1, remote, rkey, &word));
		release(ucp_tag_send_nbx(ep, region, 100, 7, &plain));
	}
	check(flush());
}

static void put_from_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, put_small, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* UCX keeps its rings from a child, so reading them there would crash. */
static void put_around_fork(void)
{
	int status;

	put_small(NULL);
	if (!fork()) {
		ucp_context_h own;

		check(ucp_init(&(ucp_params_t){ UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_RMA }, NULL,
			       &own));
		ucp_cleanup(own);
		_exit(0);
	}
	if (wait(&status) < 0 || status)
		errx(2, "the child failed");
	put_small(NULL);
}

static void fail_to_put(uint64_t offset)
{
	release(ucp_put_nbx(ep, region, 64, remote + offset, rkey, &plain));
	if (flush() != UCS_OK)
		exit(1);
}

static void act(const char *scenario, pid_t other)
{
	if (!strcmp(scenario, "count")) {
		send_every_kind();
	} else if (!strcmp(scenario, "threads")) {
		put_from_threads();
	} else if (!strcmp(scenario, "fork")) {
		put_around_fork();
	} else if (!strcmp(scenario, "bounds")) {
		fail_to_put(REGION - 32);
	} else if (!strcmp(scenario, "stale")) {
		barrier();
		fail_to_put(0);
	} else if (!strcmp(scenario, "killed")) {
		kill(other, SIGKILL);
		waitpid(other, NULL, 0);
		fail_to_put(0);
	} else if (!strcmp(scenario, "stuck")) {
		release(ucp_put_nbx(ep, region, 64, remote + REGION - 32, rkey, &plain));
		printf("%d\n", getpid());
		fflush(stdout);
		pause();
	} else {
		errx(2, "unknown scenario");
	}
}

static void serve(const char *scenario)
{
	for (long i = 0; !strcmp(scenario, "count") && i < count; i++)
		check(wait_for(ucp_tag_recv_nbx(worker, region + 32768, 100, 7, -1, &plain)));
	if (!strcmp(scenario, "stale")) {
		check(ucp_mem_unmap(context, memory));
		barrier();
	}
}

int main(int argc, char **argv)
{
	int ends[2];

	if (argc < 2 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		errx(2, "usage: ucx_exchange SCENARIO [COUNT]");
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;

	pid_t other = fork();
	int status = 0;

	peer = ends[!other];
	close(ends[!!other]);
	start(!strcmp(argv[1], "threads"));
	if (other)
		act(argv[1], other);
	else
		serve(argv[1]);
	stop();
	if (other)
		wait(&status);
	return status != 0;
}
