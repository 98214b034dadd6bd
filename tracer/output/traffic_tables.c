// SPDX-License-Identifier: MIT
/* Who talks to whom, and the slowest connections. */
#include <stdlib.h>

#include "json.h"
#include "phrases.h"
#include "text/json.h"
#include "text/units.h"
#include "traffic.h"

#define MOST_SLOW 5

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int flow_order(const void *left, const void *right);

/* Ranks first, and then the others as they appeared. */
static int compare_endpoints(const struct endpoint *a, const struct endpoint *b)
{
	return COMPARE((uint64_t)a->rank, (uint64_t)b->rank) ?: COMPARE(a->order, b->order);
}

static int by_endpoints(const void *left, const void *right)
{
	const struct flow *a = *(struct flow *const *)left;
	const struct flow *b = *(struct flow *const *)right;

	return compare_endpoints(a->from, b->from) ?: compare_endpoints(a->to, b->to);
}

static int by_bytes(const void *left, const void *right)
{
	const struct flow *a = *(struct flow *const *)left;
	const struct flow *b = *(struct flow *const *)right;

	return COMPARE(b->bytes + b->read_bytes, a->bytes + a->read_bytes) ?:
		       by_endpoints(left, right);
}

static int by_latency(const void *left, const void *right)
{
	uint64_t a = histogram_percentile(&(*(struct flow *const *)left)->latency, 0.99);
	uint64_t b = histogram_percentile(&(*(struct flow *const *)right)->latency, 0.99);

	return COMPARE(b, a) ?: by_endpoints(left, right);
}

static void sort_flows(struct flow **flows, size_t count, flow_order *order)
{
	if (count)
		qsort(flows, count, sizeof(*flows), order);
}

static int name_width(struct flow *const *flows, size_t count)
{
	size_t width = strlen("from");

	for (size_t i = 0; i < count; i++) {
		size_t from = strlen(flows[i]->from->name);
		size_t to = strlen(flows[i]->to->name);

		width = from > width ? from : width;
		width = to > width ? to : width;
	}
	return (int)width;
}

static void print_flow(struct buf *out, const struct flow *flow, int width)
{
	static const double fractions[] = { 0.5, 0.99, 1 };

	buf_printf(out, "  %-*s  %-*s", width, flow->from->name, width, flow->to->name);
	buf_cell(out, 9, buf_uint, flow->requests, true);
	buf_cell(out, 9, buf_size, flow->bytes, true);
	buf_cell(out, 9, buf_size, flow->read_bytes, true);
	buf_cell(out, 6, buf_uint, flow->errors, true);
	for (size_t i = 0; i < sizeof(fractions) / sizeof(*fractions); i++)
		buf_cell(out, 8, buf_duration, histogram_percentile(&flow->latency, fractions[i]),
			 flow->latency.count);
	if (flow->direct)
		buf_str(out, " ~");
	if (flow->qp_name)
		buf_printf(out, "  %s", flow->qp_name);
	buf_char(out, '\n');
}

static void print_flows(struct page *page, const char *title, struct flow *const *flows,
			size_t count)
{
	int width = name_width(flows, count);

	if (!count)
		return;
	print_heading(page, title);
	buf_printf(&page->text, "  %-*s  %-*s %9s %9s %9s %6s %8s %8s %8s\n", width, "from", width,
		   "to", "requests", "sent", "read", "errors", "p50", "p99", "max");
	for (size_t i = 0; i < count; i++)
		print_flow(&page->text, flows[i], width);
}

void print_pairs(struct page *page, struct traffic *traffic, size_t most)
{
	size_t pairs = traffic->pair_count < most ? traffic->pair_count : most;

	sort_flows(traffic->pairs, traffic->pair_count, by_bytes);
	sort_flows(traffic->pairs, pairs, by_endpoints);
	print_flows(page, "Who talks to whom", traffic->pairs, pairs);
	if (pairs < traffic->pair_count)
		buf_printf(&page->text, "  ... and %zu pairs with fewer bytes, which --json has\n",
			   traffic->pair_count - pairs);
	if (pairs && traffic->incomplete)
		buf_str(&page->text, "  (at least: some requests are not in the trace)\n");
}

void print_slowest(struct page *page, struct traffic *traffic)
{
	size_t slow = 0;

	sort_flows(traffic->connections, traffic->connection_count, by_latency);
	while (slow < MOST_SLOW && slow < traffic->connection_count &&
	       traffic->connections[slow]->latency.count)
		slow++;
	if (slow > 1)
		print_flows(page, "Slowest connections, from post to poll", traffic->connections,
			    slow);
}

static void write_rank(struct buf *out, const char *key, const struct endpoint *endpoint)
{
	if (endpoint->rank >= 0)
		json_int(out, key, endpoint->rank);
	else
		json_null(out, key);
}

static void write_flow(struct buf *out, const struct flow *flow, uint64_t now)
{
	json_line(out, flow->pair ? "connection_summary" : "traffic", now, flow->from->host,
		  flow->from->pid, 0);
	write_rank(out, "rank", flow->from);
	if (flow->pair) {
		json_str(out, "device", flow->device);
		json_uint(out, "qp_num", flow->qp_num);
	}
	json_str(out, "to", flow->to->name);
	json_str(out, "to_host", flow->to->host);
	if (flow->to->host)
		json_uint(out, "to_pid", flow->to->pid);
	else
		json_null(out, "to_pid");
	write_rank(out, "to_rank", flow->to);
	json_uint(out, "requests", flow->requests);
	json_uint(out, "bytes", flow->bytes);
	json_uint(out, "read_bytes", flow->read_bytes);
	json_uint(out, "errors", flow->errors);
	json_latencies(out, &flow->latency);
	json_line_end(out);
}

void write_traffic(struct page *page, struct traffic *traffic, uint64_t now)
{
	sort_flows(traffic->pairs, traffic->pair_count, by_endpoints);
	for (size_t i = 0; i < traffic->pair_count; i++)
		write_flow(&page->text, traffic->pairs[i], now);
	sort_flows(traffic->connections, traffic->connection_count, by_latency);
	for (size_t i = 0; i < traffic->connection_count; i++)
		write_flow(&page->text, traffic->connections[i], now);
}
