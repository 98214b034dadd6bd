// SPDX-License-Identifier: MIT
/* Prometheus's text exposition format. An unknown value has no series. */
#include "output.h"
#include "rdmares/constants.h"
#include "text/escape.h"

struct exposition {
	struct buf *out;
	const struct snapshot *snapshot;
	const struct family *family;
	bool announced;
	struct buf labels;
};

/* One of the functions is set, and says what the family has series for. */
struct family {
	const char *name;
	const char *type;
	const char *help;
	void (*of_port)(struct exposition *page, const struct port *port);
	void (*of_owner)(struct exposition *page, const struct owner *owner);
	void (*of_host)(struct exposition *page);
	void (*of_peer)(struct exposition *page, const struct peer *peer);
	void (*of_qp)(struct exposition *page, const struct exact_counters *exact);
};

static const char *const directions[DIRECTIONS] = { "send", "receive" };

/* The format can escape only a newline, so controls first become text as on a terminal. */
static void add_label(struct buf *labels, const char *name, const char *value)
{
	struct buf text = { 0 };

	buf_escaped(&text, value, strlen(value));
	buf_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
	for (size_t i = 0; i < text.length; i++) {
		if (text.data[i] == '\\' || text.data[i] == '"')
			buf_char(labels, '\\');
		buf_char(labels, text.data[i]);
	}
	buf_char(labels, '"');
	buf_free(&text);
}

static void add_number_label(struct buf *labels, const char *name, uint32_t value)
{
	buf_printf(labels, "%s%s=\"%u\"", labels->length ? "," : "", name, value);
}

/* With the page's labels, and one more unless `label` is NULL. */
static void series(struct exposition *page, const char *label, const char *text, double value)
{
	const struct family *family = page->family;
	size_t shared_length = page->labels.length;

	if (isnan(value))
		return;
	if (!page->announced) {
		buf_printf(page->out, "# HELP %s %s\n", family->name, family->help);
		buf_printf(page->out, "# TYPE %s %s\n", family->name, family->type);
		page->announced = true;
	}
	if (label)
		add_label(&page->labels, label, text);
	buf_printf(page->out, "%s{%s} ", family->name, buf_text(&page->labels));
	if (isinf(value))
		buf_str(page->out, "+Inf\n");
	else
		buf_printf(page->out, value == floor(value) ? "%.0f\n" : "%.9g\n", value);
	page->labels.length = shared_length;
}

static void both_ways(struct exposition *page, const uint64_t counts[DIRECTIONS])
{
	for (int way = 0; way < DIRECTIONS; way++)
		series(page, "direction", directions[way], known(counts[way]));
}

static void port_info(struct exposition *page, const struct port *port)
{
	const char *state = name_of(rdmares_port_states, port->link->state);

	add_label(&page->labels, "driver", port->device->driver);
	add_label(&page->labels, "netdev", port->link->netdev);
	series(page, "state", state ? state : "", 1);
}

static void port_up(struct exposition *page, const struct port *port)
{
	series(page, NULL, NULL, port->link->state == RDMARES_PORT_ACTIVE);
}

static void port_speed(struct exposition *page, const struct port *port)
{
	series(page, NULL, NULL, known(port->bits_per_second) / 8);
}

static void port_packets(struct exposition *page, const struct port *port)
{
	both_ways(page, &port->stats.totals[RDMARES_TX_PACKETS]);
}

static void port_bytes(struct exposition *page, const struct port *port)
{
	both_ways(page, &port->stats.totals[RDMARES_TX_BYTES]);
}

static void port_events(struct exposition *page, const struct port *port)
{
	size_t shared_length = page->labels.length;

	for (size_t i = 0; i < port->stats.counter_count; i++) {
		const struct rdmares_counter *counter = &port->stats.counters[i];

		if (counter->class == RDMARES_COUNTER_OTHER)
			continue;
		add_label(&page->labels, "class", counter_class_name(counter->class));
		series(page, "counter", counter->name, (double)counter->value);
		page->labels.length = shared_length;
	}
}

static void owner_info(struct exposition *page, const struct owner *owner)
{
	add_label(&page->labels, "user", owner->process.user);
	if (owner->process.rank != RDMARES_NONE)
		add_number_label(&page->labels, "rank", owner->process.rank);
	add_label(&page->labels, "cgroup", owner->process.cgroup);
	series(page, "container", owner->process.container, 1);
}

static void owner_objects(struct exposition *page, const struct owner *owner)
{
	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		if (!(owner->incomplete >> kind & 1))
			series(page, "kind", name_of(rdmares_kinds, kind),
			       (double)owner->lists[kind].count);
	}
	series(page, "kind", "ah", known(owner->address_handles));
}

static void owner_stopped(struct exposition *page, const struct owner *owner)
{
	char state = owner->process.state;

	if (state)
		series(page, NULL, NULL, state == 'T' || state == 't');
}

static void owner_hidden_qps(struct exposition *page, const struct owner *owner)
{
	series(page, NULL, NULL, owner->hidden_qps != HIDDEN_NONE);
}

static void owner_errors(struct exposition *page, const struct owner *owner)
{
	if (owner->qps_in_error || !owner->hidden_qps)
		series(page, NULL, NULL, (double)owner->qps_in_error);
}

static void owner_registered(struct exposition *page, const struct owner *owner)
{
	series(page, NULL, NULL, known(owner->registered_bytes));
}

static void owner_pinned(struct exposition *page, const struct owner *owner)
{
	series(page, NULL, NULL, known(owner->process.pinned_bytes));
}

static void owner_limit(struct exposition *page, const struct owner *owner)
{
	const struct process *process = &owner->process;
	bool boundless = process->memlock_exempt || process->memlock_limit == UNLIMITED;

	series(page, NULL, NULL, boundless ? INFINITY : known(process->memlock_limit));
}

static void owner_packets(struct exposition *page, const struct owner *owner)
{
	for (int way = 0; way < DIRECTIONS; way++)
		series(page, "queue", directions[way], owner->traffic.packets[way].per_second);
}

static void owner_packets_bound(struct exposition *page, const struct owner *owner)
{
	for (int way = 0; way < DIRECTIONS; way++) {
		const struct rate *rate = &owner->traffic.packets[way];

		if (!isnan(rate->per_second))
			series(page, "queue", directions[way], rate->at_least);
	}
}

static void owner_stalls(struct exposition *page, const struct owner *owner)
{
	if (owner->is_traced)
		series(page, NULL, NULL, (double)owner->stalled_qps);
}

static void peer_connections(struct exposition *page, const struct peer *peer)
{
	series(page, "serves", peer->serves, (double)peer->connections);
}

static void peer_lost(struct exposition *page, const struct peer *peer)
{
	series(page, NULL, NULL, peer->is_storage ? (double)peer->lost : NAN);
}

static void peer_reconnects(struct exposition *page, const struct peer *peer)
{
	series(page, NULL, NULL, peer->is_storage ? (double)peer->reconnects : NAN);
}

static void peer_waiting(struct exposition *page, const struct peer *peer)
{
	series(page, NULL, NULL, known(peer->waiting_ns) / SECOND);
}

static void sample_time(struct exposition *page)
{
	series(page, NULL, NULL, floor((double)page->snapshot->epoch_ns / SECOND));
}

static void qp_requests(struct exposition *page, const struct exact_counters *exact)
{
	both_ways(page, exact->requests);
}

static void qp_bytes(struct exposition *page, const struct exact_counters *exact)
{
	both_ways(page, exact->bytes);
}

static void qp_outstanding(struct exposition *page, const struct exact_counters *exact)
{
	both_ways(page, exact->outstanding);
}

static void qp_depth(struct exposition *page, const struct exact_counters *exact)
{
	both_ways(page, exact->depth);
}

static void qp_errors(struct exposition *page, const struct exact_counters *exact)
{
	series(page, NULL, NULL, known(exact->error_completions));
}

static void qp_oldest_send(struct exposition *page, const struct exact_counters *exact)
{
	series(page, NULL, NULL, known(exact->oldest_send_ns) / SECOND);
}

static const struct family families[] = {
	{ "rdma_sample_timestamp_seconds", "gauge", "When this sample was taken.",
	  .of_host = sample_time },
	{ "rdma_port_info", "gauge", "A port's driver, netdev and state.", .of_port = port_info },
	{ "rdma_port_up", "gauge", "Whether the port is ACTIVE.", .of_port = port_up },
	{ "rdma_port_speed_bytes_per_second", "gauge", "The link rate.", .of_port = port_speed },
	{ "rdma_port_packets_total", "counter", "Packets on the port.", .of_port = port_packets },
	{ "rdma_port_bytes_total", "counter", "Bytes on the port.", .of_port = port_bytes },
	{ "rdma_port_events_total", "counter",
	  "The driver's and the netdev's error, retransmission and congestion counters.",
	  .of_port = port_events },
	{ "rdma_process_info", "gauge", "An owner's user, rank, cgroup and container.",
	  .of_owner = owner_info },
	{ "rdma_process_objects", "gauge", "Live RDMA objects.", .of_owner = owner_objects },
	{ "rdma_process_stopped", "gauge", "Whether a signal or a debugger has stopped it.",
	  .of_owner = owner_stopped },
	{ "rdma_process_hidden_qps", "gauge", "Whether it may have QPs that are not shown.",
	  .of_owner = owner_hidden_qps },
	{ "rdma_process_qps_in_error", "gauge", "QPs in state ERR.", .of_owner = owner_errors },
	{ "rdma_process_registered_bytes", "gauge", "The sum of the MRs' lengths.",
	  .of_owner = owner_registered },
	{ "rdma_process_pinned_bytes", "gauge", "Memory charged to the memlock limit.",
	  .of_owner = owner_pinned },
	{ "rdma_process_memlock_limit_bytes", "gauge", "The memlock limit in force.",
	  .of_owner = owner_limit },
	{ "rdma_process_packets_per_second", "gauge", "PSN movement in the last interval.",
	  .of_owner = owner_packets },
	{ "rdma_process_packets_lower_bound", "gauge",
	  "Whether the true packet rate may be higher.", .of_owner = owner_packets_bound },
	{ "rdma_process_stalled_qps", "gauge", "QPs with a send that is 2 seconds old.",
	  .of_owner = owner_stalls },
	{ "rdma_peer_connections", "gauge", "Established rdma_cm connections.",
	  .of_peer = peer_connections },
	{ "rdma_peer_connections_lost_total", "counter",
	  "Connections that ended while a controller or a mount needed them.",
	  .of_peer = peer_lost },
	{ "rdma_peer_reconnects_total", "counter", "Lost connections that were established again.",
	  .of_peer = peer_reconnects },
	{ "rdma_peer_waiting_seconds", "gauge", "How long what was sent has had no answer.",
	  .of_peer = peer_waiting },
	{ "rdma_qp_requests_total", "counter", "Work requests.", .of_qp = qp_requests },
	{ "rdma_qp_bytes_total", "counter", "Bytes sent and received.", .of_qp = qp_bytes },
	{ "rdma_qp_outstanding_requests", "gauge", "Requests posted and not yet completed.",
	  .of_qp = qp_outstanding },
	{ "rdma_qp_depth_requests", "gauge", "The size of the queue.", .of_qp = qp_depth },
	{ "rdma_qp_error_completions_total", "counter", "Completions with an error status.",
	  .of_qp = qp_errors },
	{ "rdma_qp_oldest_send_age_seconds", "gauge", "The age of the oldest outstanding send.",
	  .of_qp = qp_oldest_send },
};

static void label_owner(struct buf *labels, const struct owner *owner)
{
	const char *name = owner_name(owner);

	labels->length = 0;
	add_label(labels, "owner", owner_class(&owner->id));
	if (owner->id.pid)
		add_number_label(labels, "pid", owner->id.pid);
	add_label(labels, "comm", name ? name : "");
}

static void add_address_label(struct buf *labels, const struct peer *peer)
{
	buf_str(labels, ",peer=\"");
	buf_peer(labels, peer);
	buf_char(labels, '"');
}

static void write_qps(struct exposition *page, const struct owner *owner)
{
	const struct object_list *qps = &owner->lists[RDMARES_QP];
	size_t shared_length = page->labels.length;

	for (size_t i = 0; i < qps->count; i++) {
		const struct rdmares_object *qp = qps->objects[i];
		const struct exact_counters *exact = &snapshot_traffic(page->snapshot, qp)->exact;
		const struct rdmares_object *cm_id = snapshot_qp(page->snapshot, qp)->cm_id;

		if (!exact->source)
			continue;
		page->labels.length = shared_length;
		add_label(&page->labels, "device", snapshot_device_name(page->snapshot, qp));
		add_number_label(&page->labels, "port", qp->port);
		add_number_label(&page->labels, "lqpn", qp->qp.lqpn);
		if (cm_id)
			add_address_label(&page->labels,
					  &(struct peer){ .address = cm_id->cm_id.destination });
		page->family->of_qp(page, exact);
	}
}

static void write_family(struct exposition *page)
{
	const struct snapshot *snapshot = page->snapshot;
	const struct family *family = page->family;

	page->labels.length = 0;
	if (family->of_host)
		family->of_host(page);
	for (size_t i = 0; family->of_port && i < snapshot->port_count; i++) {
		page->labels.length = 0;
		add_label(&page->labels, "device", snapshot->ports[i].device->name);
		add_number_label(&page->labels, "port", snapshot->ports[i].link->number);
		family->of_port(page, &snapshot->ports[i]);
	}
	for (size_t i = 0; family->of_peer && i < snapshot->peer_count; i++) {
		label_owner(&page->labels, snapshot_owner(snapshot, &snapshot->peers[i].owner));
		add_address_label(&page->labels, &snapshot->peers[i]);
		family->of_peer(page, &snapshot->peers[i]);
	}
	for (size_t i = 0; (family->of_owner || family->of_qp) && i < snapshot->shown_count; i++) {
		label_owner(&page->labels, snapshot->shown[i]);
		if (family->of_owner)
			family->of_owner(page, snapshot->shown[i]);
		else
			write_qps(page, snapshot->shown[i]);
	}
}

void write_prometheus(struct buf *out, const struct snapshot *snapshot)
{
	struct exposition page = { .out = out, .snapshot = snapshot };

	for (size_t i = 0; i < COUNT(families); i++) {
		page.family = &families[i];
		page.announced = false;
		write_family(&page);
	}
	buf_free(&page.labels);
}
