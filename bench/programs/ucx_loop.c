// SPDX-License-Identifier: MIT
/*
 * Times UCX on the software ConnectX: ucx_loop ENDPOINTS
 *
 * Each endpoint leads back to the one worker, and over RC has a QP of its own. It prints the
 * nanoseconds of CPU time, in the fastest stretch, of:
 *
 *   idle      a progress call that finds nothing
 *   put       a small put, with its share of progress calls; UCX signals one in 64
 *   get       a get, with the progress call that takes its completion
 *
 * Requests go to the endpoints in turn. The time spent waiting for the adapter is left out.
 */
#include <err.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucp/api/ucp.h>

#define TIME_NS 2e8
#define FEWEST_STRETCHES 5
#define IDLE_CALLS 20000
#define BATCH 192
/*
 * A ring is read some time after a post, and the fastest of short stretches would leave that out.
 */
#define FEWEST_BATCHES 16
#define SIGNAL_EVERY 64
#define ADAPTER_NS 700000

#define check(call)                                                           \
	do {                                                                  \
		ucs_status_t status_ = (call);                                \
		if (status_ != UCS_OK)                                        \
			errx(2, "%s: %s", #call, ucs_status_string(status_)); \
	} while (0)

static const ucp_request_param_t plain;
static char region[4096];
static ucp_worker_h worker;
static unsigned int endpoint_count;
static struct endpoint {
	ucp_ep_h ep;
	ucp_rkey_h rkey;
} * endpoints;

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void release(ucs_status_ptr_t request)
{
	if (UCS_PTR_IS_PTR(request))
		ucp_request_free(request);
	else
		check(UCS_PTR_STATUS(request));
}

static void flush(void)
{
	ucs_status_ptr_t request = ucp_worker_flush_nbx(worker, &plain);

	while (UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	release(request);
}

static void connect_all(void)
{
	ucp_context_h context;
	ucp_address_t *address;
	ucp_mem_h memory;
	void *key;
	size_t size;

	check(ucp_init(&(ucp_params_t){ UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_RMA }, NULL,
		       &context));
	check(ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker));
	check(ucp_mem_map(context,
			  &(ucp_mem_map_params_t){ UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
							   UCP_MEM_MAP_PARAM_FIELD_LENGTH,
						   region, sizeof(region) },
			  &memory));
	check(ucp_worker_get_address(worker, &address, &size));
	check(ucp_rkey_pack(context, memory, &key, &size));
	for (unsigned int i = 0; i < endpoint_count; i++) {
		check(ucp_ep_create(
			worker, &(ucp_ep_params_t){ UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, address },
			&endpoints[i].ep));
		check(ucp_ep_rkey_unpack(endpoints[i].ep, key, &endpoints[i].rkey));
	}
	flush();
}

static double idle(void)
{
	double started = cpu_ns();

	for (int i = 0; i < IDLE_CALLS; i++)
		ucp_worker_progress(worker);
	return (cpu_ns() - started) / IDLE_CALLS;
}

static double requests(bool gets)
{
	static unsigned int turn;
	/* A stretch of puts is long enough for each QP to have its share of completions. */
	unsigned int batches = FEWEST_BATCHES + endpoint_count * (gets ? 1 : SIGNAL_EVERY) / BATCH;
	double spent = 0;

	for (unsigned int batch = 0; batch < batches; batch++) {
		double started = cpu_ns();

		for (int i = 0; i < BATCH; i++) {
			const struct endpoint *to = &endpoints[turn++ % endpoint_count];

			release(gets ? ucp_get_nbx(to->ep, region, 8, (uintptr_t)region, to->rkey,
						   &plain) :
				       ucp_put_nbx(to->ep, region, 8, (uintptr_t)region, to->rkey,
						   &plain));
		}
		spent += cpu_ns() - started;
		/*
		 * Sleeping would let other programs empty the caches, which no polling program
		 * does.
		 */
		while (cpu_ns() < started + ADAPTER_NS)
			continue;
		started = cpu_ns();
		while (ucp_worker_progress(worker))
			continue;
		spent += cpu_ns() - started;
	}
	return spent / batches / BATCH;
}

int main(int argc, char **argv)
{
	double best[3] = { INFINITY, INFINITY, INFINITY };

	endpoint_count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	endpoints = endpoint_count ? calloc(endpoint_count, sizeof(*endpoints)) : NULL;
	if (!endpoints)
		errx(2, "usage: ucx_loop ENDPOINTS");
	connect_all();
	for (int kind = 0; kind < 3; kind++) {
		double until = cpu_ns() + TIME_NS;

		for (int stretch = 0; stretch < FEWEST_STRETCHES || cpu_ns() < until; stretch++)
			best[kind] = fmin(best[kind], kind ? requests(kind == 2) : idle());
		flush();
	}
	printf("{\"idle\": %.2f, \"put\": %.2f, \"get\": %.2f}\n", best[0], best[1], best[2]);
	return 0;
}
