// SPDX-License-Identifier: MIT
#include "text/json.h"

#include "output.h"
#include "rdmares/constants.h"

#define SPILL_BYTES (256 << 10)

static inline void json_count(struct buf *out, const char *key, uint64_t count)
{
	if (count == RDMARES_UNKNOWN)
		json_null(out, key);
	else
		json_uint(out, key, count);
}

static inline void json_number(struct buf *out, const char *key, uint32_t number)
{
	json_count(out, key, number == RDMARES_NONE ? RDMARES_UNKNOWN : number);
}

static inline void json_rate(struct buf *out, const char *key, double rate)
{
	if (rate == 0)
		json_uint(out, key, 0);
	else
		json_double(out, key, round(rate * 1000) / 1000);
}

static void json_text(struct buf *out, const char *key, const char *text)
{
	json_str(out, key, text[0] ? text : NULL);
}

/* For text of our own making, which needs no escaping. */
static inline void json_quote(struct buf *out, const char *key)
{
	json_key(out, key);
	buf_char(out, '"');
}

static void json_enum(struct buf *out, const char *key, const struct name *names, uint64_t value)
{
	json_quote(out, key);
	buf_enum(out, names, value);
	buf_char(out, '"');
}

static void json_address(struct buf *out, const char *key, const union rdmares_address *address)
{
	if (!address || address->any.sa_family == AF_UNSPEC) {
		json_null(out, key);
		return;
	}
	json_quote(out, key);
	buf_address(out, address);
	buf_char(out, '"');
}

static void write_counters(struct buf *out, const struct port *port)
{
	json_array(out, "counters");
	for (size_t i = 0; i < port->stats.counter_count; i++) {
		const struct rdmares_counter *counter = &port->stats.counters[i];

		json_object(out, NULL);
		json_str(out, "name", counter->name);
		json_str(out, "class", counter_class_name(counter->class));
		json_uint(out, "value", counter->value);
		json_rate(out, "per_second", port->trends[i].per_second);
		json_object_end(out);
	}
	json_array_end(out);
}

static void write_port(struct buf *out, const struct port *port)
{
	static const char *const keys[RDMARES_TOTALS][2] = {
		[RDMARES_TX_PACKETS] = { "tx_packets", "tx_packets_per_second" },
		[RDMARES_RX_PACKETS] = { "rx_packets", "rx_packets_per_second" },
		[RDMARES_TX_BYTES] = { "tx_bytes", "tx_bytes_per_second" },
		[RDMARES_RX_BYTES] = { "rx_bytes", "rx_bytes_per_second" },
	};

	json_object(out, NULL);
	json_uint(out, "port", port->link->number);
	json_enum(out, "state", rdmares_port_states, port->link->state);
	json_enum(out, "physical_state", rdmares_physical_states, port->link->physical_state);
	json_text(out, "netdev", port->link->netdev);
	json_number(out, "lid", port->link->lid ? port->link->lid : RDMARES_NONE);
	json_count(out, "link_bits_per_second", port->bits_per_second);
	for (int total = 0; total < RDMARES_TOTALS; total++) {
		json_count(out, keys[total][0], port->stats.totals[total]);
		json_rate(out, keys[total][1], port->rates[total]);
	}
	write_counters(out, port);
	json_object_end(out);
}

static void write_devices(struct buf *out, const struct snapshot *snapshot)
{
	json_array(out, "devices");
	for (size_t i = 0; i < snapshot->port_count;) {
		const struct rdmares_device *device = snapshot->ports[i].device;

		json_object(out, NULL);
		json_str(out, "name", device->name);
		json_text(out, "driver", device->driver);
		json_text(out, "protocol", device->protocol);
		json_text(out, "firmware", device->firmware);
		json_hex(out, "node_guid", device->node_guid);
		json_array(out, "ports");
		for (; i < snapshot->port_count && snapshot->ports[i].device == device; i++)
			write_port(out, &snapshot->ports[i]);
		json_array_end(out);
		json_object_end(out);
	}
	json_array_end(out);
}

static void write_exact(struct buf *out, const struct traffic *traffic)
{
	static const char *const keys[DIRECTIONS] = { "send", "receive" };
	const struct exact_counters *exact = &traffic->exact;

	if (!exact->source) {
		json_null(out, "exact");
		return;
	}
	json_object(out, "exact");
	json_str(out, "source", exact->source);
	for (int way = 0; way < DIRECTIONS; way++) {
		json_object(out, keys[way]);
		json_count(out, "requests", exact->requests[way]);
		json_rate(out, "requests_per_second", traffic->requests[way].per_second);
		json_count(out, "bytes", exact->bytes[way]);
		json_rate(out, "bytes_per_second", traffic->bytes[way].per_second);
		json_count(out, "outstanding", exact->outstanding[way]);
		json_count(out, "depth", exact->depth[way]);
		json_object_end(out);
	}
	json_count(out, "error_completions", exact->error_completions);
	json_count(out, "oldest_send_ns", exact->oldest_send_ns);
	json_object_end(out);
}

static void write_traffic(struct buf *out, const struct traffic *traffic, const char *marker)
{
	bool marked = false;

	for (int way = 0; way < DIRECTIONS; way++)
		marked |=
			traffic->packets[way].at_least && !isnan(traffic->packets[way].per_second);
	json_rate(out, "sq_packets_per_second", traffic->packets[SEND].per_second);
	json_rate(out, "rq_packets_per_second", traffic->packets[RECEIVE].per_second);
	json_bool(out, marker, marked);
	write_exact(out, traffic);
}

static void write_identity(struct buf *out, const struct owner *owner)
{
	json_number(out, "pid", owner->id.pid ? (uint32_t)owner->id.pid : RDMARES_NONE);
	json_str(out, "comm", owner->id.pid || owner->id.module[0] ? owner_name(owner) : "unknown");
	json_str(out, "owner", owner_class(&owner->id));
}

static void write_local_peer(struct buf *out, const struct snapshot *snapshot, const struct qp *qp)
{
	if (!qp->peer) {
		json_null(out, "local_peer");
		return;
	}
	json_object(out, "local_peer");
	write_identity(out, snapshot_owner(snapshot, &qp->peer->owner));
	json_str(out, "device", snapshot_device_name(snapshot, qp->peer));
	json_bool(out, "certain", qp->peer_is_certain);
	json_object_end(out);
}

static void write_qp(struct buf *out, const struct snapshot *snapshot,
		     const struct rdmares_object *object)
{
	const struct qp *qp = snapshot_qp(snapshot, object);

	json_number(out, "port", object->port ? object->port : RDMARES_NONE);
	json_uint(out, "lqpn", object->qp.lqpn);
	json_enum(out, "type", rdmares_qp_types, object->qp.type);
	json_str(out, "state", name_of(rdmares_qp_states, object->qp.state));
	json_number(out, "pdn", object->pdn);
	json_number(out, "rqpn", object->qp.rqpn);
	json_number(out, "sq_psn", object->qp.sq_psn);
	json_number(out, "rq_psn", object->qp.rq_psn);
	json_address(out, "peer_address", qp->cm_id ? &qp->cm_id->cm_id.destination : NULL);
	write_local_peer(out, snapshot, qp);
	write_traffic(out, snapshot_traffic(snapshot, object), "may_have_wrapped");
}

static void write_mr(struct buf *out, const struct rdmares_object *object)
{
	json_uint(out, "mrn", object->id);
	json_count(out, "length", object->mr.length);
	json_bool(out, "implicit", object->mr.length == RDMARES_IMPLICIT_MR);
	json_number(out, "pdn", object->pdn);
	json_count(out, "lkey", object->mr.has_keys ? object->mr.lkey : RDMARES_UNKNOWN);
	json_count(out, "rkey", object->mr.has_keys ? object->mr.rkey : RDMARES_UNKNOWN);
}

static void write_cm_id(struct buf *out, const struct rdmares_object *object)
{
	json_uint(out, "cm_idn", object->id);
	json_enum(out, "state", rdmares_cm_states, object->cm_id.state);
	json_enum(out, "port_space", rdmares_port_spaces, object->cm_id.port_space);
	json_number(out, "lqpn", object->cm_id.lqpn);
	json_address(out, "source", &object->cm_id.source);
	json_address(out, "destination", &object->cm_id.destination);
}

static void write_object(struct buf *out, const struct snapshot *snapshot, enum rdmares_kind kind,
			 const struct rdmares_object *object)
{
	json_object(out, NULL);
	json_str(out, "device", snapshot_device_name(snapshot, object));
	switch (kind) {
	case RDMARES_QP:
		write_qp(out, snapshot, object);
		break;
	case RDMARES_MR:
		write_mr(out, object);
		break;
	case RDMARES_CM_ID:
		write_cm_id(out, object);
		break;
	case RDMARES_CQ:
		json_uint(out, "cqn", object->id);
		json_uint(out, "cqe", object->cq.entries);
		json_uint(out, "users", object->cq.users);
		break;
	case RDMARES_SRQ:
		json_uint(out, "srqn", object->id);
		json_number(out, "pdn", object->pdn);
		break;
	case RDMARES_PD:
		json_uint(out, "pdn", object->id);
		json_number(out, "ctxn", object->ctxn);
		break;
	default:
		json_number(out, "ctxn", object->is_unlisted ? RDMARES_NONE : object->id);
	}
	json_object_end(out);
}

static void write_process(struct buf *out, const struct process *process)
{
	json_number(out, "uid", process->uid);
	json_text(out, "user", process->user);
	json_number(out, "rank", process->rank);
	json_str(out, "state", process_state_name(process));
	json_text(out, "command", process->command);
	json_text(out, "cgroup", process->cgroup);
	json_text(out, "container", process->container);
	json_count(out, "pinned_bytes", process->pinned_bytes);
	if (process->memlock_limit == UNLIMITED)
		json_str(out, "memlock_limit", "unlimited");
	else
		json_count(out, "memlock_limit", process->memlock_limit);
	if (process->uid == (uid_t)-1)
		json_null(out, "memlock_exempt");
	else
		json_bool(out, "memlock_exempt", process->memlock_exempt);
}

/* The last byte stays, since it tells the JSON writer whether a comma is due. */
static int spill(struct buf *out, int fd)
{
	if (out->length < SPILL_BYTES)
		return 0;

	char last = out->data[--out->length];
	int err = buf_flush(out, fd);

	buf_char(out, last);
	return err;
}

static void write_smc(struct buf *out, const struct smc_socket *socket)
{
	bool is_rdma = socket->mode == SMC_MODE_RDMA;

	json_object(out, NULL);
	json_str(out, "transport", is_rdma ? "rdma" : "tcp");
	json_str(out, "device", socket->device[0] ? socket->device : NULL);
	json_quote(out, "local");
	buf_smc_address(out, &socket->local, socket->local_port);
	buf_char(out, '"');
	json_quote(out, "peer");
	buf_smc_address(out, &socket->remote, socket->remote_port);
	buf_char(out, '"');
	json_str(out, "reason",
		 is_rdma ? NULL : smc_reason_text(socket->peer_reason ?: socket->reason));
	json_object_end(out);
}

static int write_owner(struct buf *out, const struct snapshot *snapshot, const struct owner *owner,
		       int fd)
{
	static const char *const keys[RDMARES_KINDS] = {
		[RDMARES_QP] = "qps",		[RDMARES_CQ] = "cqs",	[RDMARES_MR] = "mrs",
		[RDMARES_PD] = "pds",		[RDMARES_SRQ] = "srqs", [RDMARES_CM_ID] = "cm_ids",
		[RDMARES_CONTEXT] = "contexts",
	};
	static const char *const hidden_qps_names[] = {
		[HIDDEN_BY_DEVX] = "devx",
		[HIDDEN_WITHOUT_NETLINK] = "no-netlink",
	};
	int err = 0;

	json_object(out, NULL);
	write_identity(out, owner);
	write_process(out, &owner->process);
	json_count(out, "registered_bytes", owner->registered_bytes);
	json_count(out, "address_handles", owner->address_handles);
	json_count(out, "connections_lost",
		   owner->has_storage ? owner->connections_lost : RDMARES_UNKNOWN);
	json_count(out, "reconnects", owner->has_storage ? owner->reconnects : RDMARES_UNKNOWN);
	json_str(out, "hidden_qps", hidden_qps_names[owner->hidden_qps]);
	write_traffic(out, &owner->traffic, "rates_are_lower_bounds");

	json_object(out, "growth");
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		json_int(out, keys[kind], owner_growth(owner, kind));
	json_double(out, "registered_bytes", owner_registered_growth(owner));
	json_double(out, "address_handles", owner_address_handle_growth(owner));
	json_object_end(out);

	json_array(out, "smc");
	for (size_t i = 0; i < owner->smc_count; i++)
		write_smc(out, owner->smc[i]);
	json_array_end(out);

	json_array(out, "incomplete");
	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		if (owner->incomplete >> kind & 1)
			json_str(out, NULL, keys[kind]);
	}
	json_array_end(out);

	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		json_array(out, keys[kind]);
		for (size_t i = 0; !err && i < owner->lists[kind].count; i++) {
			write_object(out, snapshot, kind, owner->lists[kind].objects[i]);
			err = spill(out, fd);
		}
		json_array_end(out);
	}
	json_object_end(out);
	return err;
}

static void write_peer(struct buf *out, const struct snapshot *snapshot, const struct peer *peer)
{
	json_object(out, NULL);
	write_identity(out, snapshot_owner(snapshot, &peer->owner));
	json_quote(out, "peer");
	buf_peer(out, peer);
	buf_char(out, '"');
	json_text(out, "serves", peer->serves);
	json_uint(out, "connections", peer->connections);
	json_count(out, "connections_lost", peer->is_storage ? peer->lost : RDMARES_UNKNOWN);
	json_count(out, "reconnects", peer->is_storage ? peer->reconnects : RDMARES_UNKNOWN);
	json_count(out, "waiting_ns", peer->waiting_ns);
	json_object_end(out);
}

int write_json(struct buf *out, const struct snapshot *snapshot, int fd)
{
	int err = 0;

	json_object(out, NULL);
	json_time(out, "time", snapshot->epoch_ns);
	json_str(out, "host", snapshot->host);
	json_double(out, "interval", snapshot->interval);
	json_double(out, "counters_interval", snapshot->counters_interval);
	write_devices(out, snapshot);
	json_array(out, "peers");
	for (size_t i = 0; i < snapshot->peer_count; i++)
		write_peer(out, snapshot, &snapshot->peers[i]);
	json_array_end(out);
	json_array(out, "processes");
	for (size_t i = 0; !err && i < snapshot->shown_count; i++)
		err = write_owner(out, snapshot, snapshot->shown[i], fd);
	json_array_end(out);
	json_object_end(out);
	buf_char(out, '\n');
	return err;
}
