// SPDX-License-Identifier: MIT
#include "traffic.h"

#include <stdlib.h>

#include "base/memory.h"
#include "phrases.h"
#include "values.h"

/* Further connections count only towards their pair of processes. */
#define MOST_CONNECTIONS 65536

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hash = hash_mix(hash + 1, ((const uint8_t *)bytes)[i]);
	return hash;
}

/* Takes over the name. */
static struct endpoint *add_endpoint(struct traffic *traffic, struct map *index, uint64_t key,
				     struct buf *name)
{
	struct endpoint *endpoint = allocate(sizeof(*endpoint));

	buf_text(name);
	*endpoint = (struct endpoint){ .rank = -1,
				       .name = name->data,
				       .order = traffic->endpoint_count };
	*APPEND(traffic->endpoints, traffic->endpoint_count) = endpoint;
	map_put(index, key, endpoint);
	return endpoint;
}

static struct endpoint *endpoint_of(struct traffic *traffic, const struct process *process)
{
	struct endpoint *endpoint = map_get(&traffic->by_process, process->id);
	struct buf name = { 0 };

	if (endpoint)
		return endpoint;
	if (process->rank >= 0)
		buf_printf(&name, "rank %lld on %s", (long long)process->rank,
			   the_text(process->host, strlen(process->host)));
	else
		buf_process(&name, process);
	endpoint = add_endpoint(traffic, &traffic->by_process, process->id, &name);
	endpoint->host = process->host;
	endpoint->pid = process->pid;
	endpoint->rank = process->rank;
	return endpoint;
}

static struct endpoint *endpoint_at(struct traffic *traffic, const struct address_vector *path,
				    const struct cm_id *id)
{
	uint64_t key = path ? hash_bytes(path->dlid, &path->dgid, sizeof(path->dgid)) :
		       id   ? hash_bytes(1, &id->destination, sizeof(id->destination)) :
			      0;
	struct endpoint *endpoint = map_get(&traffic->by_address, key);
	bool group = path && path->is_global && path->dgid.raw[0] == 0xff;
	struct buf name = { 0 };

	if (endpoint)
		return endpoint;
	if (path && path->is_global)
		buf_gid(&name, &path->dgid);
	else if (path)
		buf_printf(&name, "LID %u", path->dlid);
	else if (id)
		buf_address(&name, &id->destination);
	buf_str(&name, !name.length ? "an unknown peer" : group ? " (multicast)" : " (not traced)");
	return add_endpoint(traffic, &traffic->by_address, key, &name);
}

static uint64_t socket_key(const struct net_address *local, const struct net_address *remote)
{
	return hash_bytes(hash_bytes(0, local, sizeof(*local)), remote, sizeof(*remote));
}

static struct endpoint *find_receiver(struct traffic *traffic, const struct step *step)
{
	const struct request *request = step->request;
	const struct qp *qp = step->qp;
	const struct address_handle *ah = process_object(step->process, KIND_AH, request->ah);
	const struct cm_id *id = process_object(step->process, KIND_CM_ID, qp->cm_id);
	struct address_vector path = ah ? ah->address : qp_address(qp);
	const struct qp *target = ah ? find_qp(step->model, qp, &path, request->remote_qpn) :
				       qp_target(step->model, qp);
	bool addressed = (ah || qp->mask & IBV_QP_AV) && (path.is_global || path.dlid);
	struct endpoint *endpoint = NULL;

	if (target)
		return endpoint_of(traffic, target->object.process);
	if (id && !ah)
		endpoint = map_get(&traffic->by_socket, socket_key(&id->destination, &id->source));
	return endpoint ?: endpoint_at(traffic, addressed ? &path : NULL, id);
}

static struct flow *find_pair(struct traffic *traffic, struct endpoint *from, struct endpoint *to)
{
	uint64_t key = (uint64_t)from->order << 32 | to->order;
	struct flow *pair = map_get(&traffic->pair_index, key);

	if (pair)
		return pair;
	pair = allocate(sizeof(*pair));
	*pair = (struct flow){ from, to };
	*APPEND(traffic->pairs, traffic->pair_count) = pair;
	map_put(&traffic->pair_index, key, pair);
	return pair;
}

static struct flow *find_flow(struct traffic *traffic, const struct step *step)
{
	const struct qp *qp = step->qp;
	struct endpoint *to = find_receiver(traffic, step);
	uint64_t key = hash_mix(hash_mix(1, qp_key(qp)), to->order);
	struct flow *flow = map_get(&traffic->connection_index, key);
	struct buf name = { 0 };

	if (flow)
		return flow;

	struct flow *pair = find_pair(traffic, endpoint_of(traffic, step->process), to);

	if (traffic->connection_count == MOST_CONNECTIONS)
		return pair;
	buf_qp(&name, qp);
	buf_text(&name);
	flow = allocate(sizeof(*flow));
	*flow = (struct flow){ pair->from, to, pair, name.data, .qp_num = qp->number };
	flow->device = duplicate_text(object_device(&qp->object), sizeof(field_label));
	*APPEND(traffic->connections, traffic->connection_count) = flow;
	map_put(&traffic->connection_index, key, flow);
	return flow;
}

static void take_away(uint64_t *total, uint64_t amount)
{
	*total -= amount < *total ? amount : *total;
}

/* Unsignaled requests never complete, so all count when posted, and are taken back if they fail. */
static void count(struct flow *flow, const struct step *step)
{
	const struct request *request = step->request;
	uint64_t *bytes = wr_is_read(request->opcode) ? &flow->read_bytes : &flow->bytes;

	if (step->info->like == EVENT_ibv_post_send) {
		flow->requests++;
		*bytes += request->length;
	} else if (step->info->like == EVENT_post_failed) {
		take_away(&flow->requests, step->refused);
		take_away(bytes, step->refused_bytes);
	} else if (((const completion_event *)step->record)->status) {
		take_away(&flow->requests, 1);
		take_away(bytes, request->length);
		flow->errors++;
	} else if (step->has_latency) {
		histogram_add(&flow->latency, step->latency);
		flow->direct |= request_is_direct(request);
	}
}

static void note_socket(struct traffic *traffic, const struct step *step)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;

	if (record_has(step->record, HAS_ADDR) && traffic->by_socket.count < MOST_CONNECTIONS)
		map_put(&traffic->by_socket, socket_key(&event->src_addr, &event->dst_addr),
			endpoint_of(traffic, step->process));
}

void traffic_step(struct traffic *traffic, const struct step *step)
{
	const struct request *request = step->request;

	if (step->info->like == EVENT_process)
		endpoint_of(traffic, step->process);
	if (step->info->like == EVENT_rdma_get_cm_event)
		note_socket(traffic, step);
	if (step->info->like == EVENT_lost || (step->qp && qp_sends_unseen(step->qp)))
		traffic->incomplete = true;
	if (!step->qp || !request || !request->is_send || wr_is(request->opcode, WR_LOCAL))
		return;
	for (struct flow *flow = find_flow(traffic, step); flow; flow = flow->pair)
		count(flow, step);
}

static void free_flows(struct flow **flows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		histogram_free(&flows[i]->latency);
		free(flows[i]->qp_name);
		free(flows[i]->device);
		free(flows[i]);
	}
	free(flows);
}

void traffic_free(struct traffic *traffic)
{
	free_flows(traffic->pairs, traffic->pair_count);
	free_flows(traffic->connections, traffic->connection_count);
	for (size_t i = 0; i < traffic->endpoint_count; i++) {
		free(traffic->endpoints[i]->name);
		free(traffic->endpoints[i]);
	}
	free(traffic->endpoints);
	map_free(&traffic->by_process);
	map_free(&traffic->by_address);
	map_free(&traffic->by_socket);
	map_free(&traffic->pair_index);
	map_free(&traffic->connection_index);
}
