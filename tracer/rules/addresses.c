// SPDX-License-Identifier: MIT
/*
 * addr-no-grh, addr-bad-gid and addr-unreachable. Linux checks an address in rdma_check_ah_attr(),
 * rdma_fill_sgid_attr() and ib_resolve_eth_dmac(), in drivers/infiniband/core/verbs.c.
 */
#include <netinet/in.h>

#include "checks.h"
#include "host/gid.h"
#include "libraries.h"

#define GIDS_LISTED 8

static bool is_ipv4(const struct gid *gid)
{
	static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };

	/* rdma_cm gives an IPv4 group a multicast prefix. */
	return !memcmp(gid->raw, mapped, sizeof(mapped)) ||
	       (gid->raw[0] == 0xff && !memcmp(gid->raw + 2, mapped + 2, sizeof(mapped) - 2));
}

static bool is_link_local(const struct gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

static bool is_zero(const struct gid *gid)
{
	return !memcmp(gid, &(struct gid){ 0 }, sizeof(*gid));
}

static const char *the_entry(const gid_event *entry)
{
	return phrase("%u: %s, %s%s%s", entry->index, the_gid(&entry->gid),
		      the_enum(gid_type_constants, entry->gid_type), *entry->netdev ? " on " : "",
		      the_text(entry->netdev, sizeof(entry->netdev)));
}

static void list_gids(struct finding *finding, const struct port *port)
{
	for (size_t i = 0; i < port->gid_count && i < GIDS_LISTED; i++)
		add_detail(finding, i ? "" : "usable", "%s", the_entry(&port->gids[i]));
	if (port->gid_count > GIDS_LISTED)
		add_detail(finding, "", "and %zu more", port->gid_count - GIDS_LISTED);
	if (!port->gid_count && port->gids_complete)
		add_detail(finding, "usable", "none: the port's interface has no address");
}

static enum gid_quality quality_of(const gid_event *entry)
{
	struct in6_addr address;

	memcpy(&address, entry->gid.raw, sizeof(address));
	return gid_quality(&address, entry->gid_type == IBV_GID_TYPE_ROCE_V2);
}

/* The entry that rdmadoctor would show; NULL if the table is not known. */
static const gid_event *best_gid(const struct port *port)
{
	const gid_event *best = NULL;

	if (port->attributes.link_layer != IBV_LINK_LAYER_ETHERNET)
		return port_gid(port, 0);
	for (size_t i = 0; port->gids_complete && i < port->gid_count; i++) {
		if (!best || quality_of(&port->gids[i]) > quality_of(best))
			best = &port->gids[i];
	}
	return best;
}

/* The entry is empty, or is one that no router forwards on a port that has a better one. */
static bool has_better_gid(const struct port *port, uint32_t index)
{
	const gid_event *used = port_gid(port, index), *best = best_gid(port);

	return best && best != used &&
	       (!used || (quality_of(used) < GID_IPV6_V2 && quality_of(best) > quality_of(used) &&
			  quality_of(best) >= GID_ADDRESS_V1));
}

void advise_on_address(struct finding *finding, enum library library, const struct port *port,
		       uint32_t index)
{
	const struct library_terms *terms = library_terms(library);

	if (!library || !is_new(finding))
		return;
	if (has_better_gid(port, index))
		advise_gid_index(finding, library, best_gid(port)->index);
	else if (finding->rule == RULE_ADDR_BAD_GID)
		set_fix(finding,
			"give %s, on each host, the index that rdmadoctor shows there; both ends "
			"need addresses of one family",
			terms->gid_index);
	else
		set_fix(finding,
			"limit %s to NICs that reach each other%s; 'rdmadoctor mesh' shows which do",
			terms->devices,
			library == LIBRARY_NCCL ? ", and on separate rails set NCCL_CROSS_NIC=0" :
						  "");
}

static struct finding *no_grh(struct rules *rules, const struct step *step, const struct port *port)
{
	struct finding *finding = about_call(rules, RULE_ADDR_NO_GRH, step);

	set_message(
		finding,
		"the address has is_global 0, but %s port %u is RoCE, which has GIDs and no LIDs",
		the_device(step->subject), port->number);
	list_gids(finding, port);
	set_fix(finding,
		"set is_global to 1, grh.dgid to the peer's GID and grh.sgid_index to one of these; "
		"many tools take the index as -g or -x");
	return finding;
}

static struct finding *bad_gid(struct rules *rules, const struct step *step,
			       const struct port *port, const struct address_vector *address)
{
	const gid_event *source = port_gid(port, address->sgid_index);
	const char *problem;

	if (address->sgid_index >= port->attributes.gid_tbl_len)
		problem = phrase("is beyond the %u entries of the GID table",
				 port->attributes.gid_tbl_len);
	else if (!source && port->gids_complete)
		problem = "is an empty entry of the GID table";
	else if (source && source->gid_type == IBV_GID_TYPE_ROCE_V2 && !is_zero(&address->dgid) &&
		 is_ipv4(&source->gid) != is_ipv4(&address->dgid))
		problem = phrase("is an IPv%d address, but the peer's GID %s is IPv%d",
				 is_ipv4(&source->gid) ? 4 : 6, the_gid(&address->dgid),
				 is_ipv4(&address->dgid) ? 4 : 6);
	else
		return NULL;

	struct finding *finding = about_call(rules, RULE_ADDR_BAD_GID, step);

	set_message(finding, "sgid_index %u of %s port %u %s", address->sgid_index,
		    the_device(step->subject), port->number, problem);
	list_gids(finding, port);
	return finding;
}

static bool is_routing_error(int error)
{
	return error == ENETUNREACH || error == EHOSTUNREACH || error == ETIMEDOUT ||
	       error == EADDRNOTAVAIL || error == ENODEV || error == ENXIO || error == ENETDOWN;
}

static struct finding *unreachable(struct rules *rules, const struct step *step,
				   const struct port *port, const struct address_vector *address)
{
	const gid_event *source = port_gid(port, address->sgid_index);
	bool zero = is_zero(&address->dgid);

	if (!is_routing_error(call_error(step)) && !zero)
		return NULL;

	struct finding *finding = about_call(rules, RULE_ADDR_UNREACHABLE, step);

	if (zero) {
		const char *variable =
			library_terms(library_at(step->process, place_of(step->record)))->gid_index;

		set_message(finding, "the peer's GID is all zeroes");
		if (variable)
			set_fix(finding,
				"%s is an empty entry on the peer's host: run rdmadoctor there",
				variable);
		else
			set_fix(finding,
				"get the peer's GID with ibv_query_gid() at an index that is in use, and send it over");
		return finding;
	}
	set_message(finding,
		    call_error(step) == ETIMEDOUT ?
			    "nothing answers for %s on the network of %s port %u" :
			    "there is no way to %s from %s port %u",
		    the_gid(&address->dgid), the_device(step->subject), port->number);
	if (source)
		add_detail(finding, "from", "GID %s", the_entry(source));
	list_gids(finding, port);
	if (is_link_local(&address->dgid) || (source && is_link_local(&source->gid)))
		set_fix(finding,
			"a link-local GID (fe80::) reaches only its own link: at both ends, use the "
			"index of a routable address");
	return finding;
}

static struct finding *explain_vector(struct rules *rules, const struct step *step,
				      struct address_vector address)
{
	const struct context *context = object_context(step->subject);
	const struct port *port = context_port(context, address.port_num);

	if (!port || context->transport != IBV_TRANSPORT_IB)
		return NULL;

	bool roce = port->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;

	if (!address.is_global)
		return roce ? no_grh(rules, step, port) : NULL;

	struct finding *finding = bad_gid(rules, step, port, &address);

	if (!finding && roce)
		finding = unreachable(rules, step, port, &address);
	/* A peer's GID of all zeroes is an empty entry there, whatever this end's is. */
	if (finding && !(finding->rule == RULE_ADDR_UNREACHABLE && is_zero(&address.dgid)))
		advise_on_address(finding, library_at(step->process, place_of(step->record)), port,
				  address.sgid_index);
	return finding;
}

/* The kernel ties a QP to the port of its INIT step: modify_qp() in core/uverbs_cmd.c. */
static struct finding *other_port(struct rules *rules, const struct step *step, uint32_t number)
{
	struct finding *finding = about_call(rules, RULE_CALL_FAILED, step);

	set_message(finding, "ah_attr.port_num is %u, but the QP was put on port %u", number,
		    step->qp->attributes.port_num);
	set_fix(finding, "use the same port in both steps");
	return finding;
}

static struct finding *explain_resolution(struct rules *rules, const struct step *step)
{
	const rdma_resolve_addr_event *event = (const void *)step->record;

	if (!is_routing_error(call_error(step)))
		return NULL;

	struct finding *finding = about_call(rules, RULE_ADDR_UNREACHABLE, step);

	set_message(finding, "no RDMA device leads to %s", the_address(&event->dst_addr));
	if (event->src_addr.family)
		add_detail(finding, "from", "%s", the_address(&event->src_addr));
	set_fix(finding,
		"use addresses on an interface that 'rdma link' lists, and check with 'ip route get'");
	return finding;
}

struct finding *explain_address(struct rules *rules, const struct step *step)
{
	const ibv_modify_qp_event *modify = (const void *)step->record;
	const ibv_create_ah_event *create = (const void *)step->record;
	enum event_id like = step->info->like;

	if (!step->subject)
		return NULL;
	if (like == EVENT_rdma_resolve_addr)
		return explain_resolution(rules, step);
	if (like == EVENT_ibv_create_ah && record_has(step->record, HAS_ATTRIBUTES))
		return explain_vector(rules, step,
				      GROUP_GET(struct address_vector, create, port_num));
	if (like != EVENT_ibv_modify_qp || !record_has(step->record, IBV_QP_AV))
		return NULL;
	if (!step->thread->firmware && step->qp->mask & IBV_QP_PORT &&
	    modify->qp_state == IBV_QPS_RTR && modify->ah_port_num != step->qp->attributes.port_num)
		return other_port(rules, step, modify->ah_port_num);

	struct finding *finding =
		explain_vector(rules, step, GROUP_GET(struct address_vector, modify, ah_port_num));

	/* A library tries addresses out with address handles, and not on a connection. */
	if (finding)
		life_of(finding)->never_a_probe = true;
	return finding;
}
