// SPDX-License-Identifier: MIT
#include "scene.h"

#include <stdlib.h>

#include "base/memory.h"
#include "symbols.h"

#define TICK_MS 100

struct scene scene;
struct program *client, *server;
struct end *here, *there;

static void report(void *context, const struct finding *finding, bool again)
{
	if (again)
		return;
	scene.found[finding->rule] += !finding->is_probe;
	scene.alarms += finding->severity != SEVERITY_NOTE;
	buf_printf(&scene.shown, "%s[%s]: %s\n  %s\n", severity_name(finding->severity),
		   rule_info(finding->rule)->id, finding->message, finding->where);
	for (size_t i = 0; i < finding->detail_count; i++)
		buf_printf(&scene.shown, "  %s %s\n", finding->details[i].label,
			   finding->details[i].text);
	buf_printf(&scene.shown, "  fix: %s\n", finding->fix);
}

static void garble(ibv_post_send_event *send)
{
	unsigned int *seed = &scene.shape.garble;
	struct sge *sge = (struct sge *)record_tail(&send->head);
	uint32_t bit = 1U << rand_r(seed) % 14;
	uint32_t *const fields[] = {
		&send->qp,    &send->queued,	      (uint32_t *)&send->num_sge,
		&sge->length, (uint32_t *)&sge->addr, &sge->lkey
	};
	unsigned int choice = rand_r(seed) % 64;

	if (choice < COUNT(fields))
		*fields[choice] ^= choice > 2 ? bit : 1 + bit % 37;
	else if (choice == COUNT(fields) && send->head.event == EVENT_ibv_post_send)
		send->opcode = rand_r(seed) % 12;
	else if (choice == COUNT(fields) + 1 && send->head.event == EVENT_ibv_post_send)
		send->send_flags ^= IBV_SEND_INLINE;
}

static bool takes_shortcut(const char *host, const struct record *record)
{
	struct step step;

	if (record->event == EVENT_ibv_post_send)
		return rules_take_send(&scene.rules, host, record);
	if (record->event == EVENT_ibv_post_recv)
		return rules_take_receive(&scene.rules, host, record);
	return record->event == EVENT_completion &&
	       rules_take_success(&scene.rules, host, record, &step);
}

void scene_feed(const char *host, const struct record *record)
{
	struct step step;

	if (!scene.shape.stepwise && takes_shortcut(host, record)) {
		scene.shortcuts++;
		return;
	}
	model_apply(&scene.model, host, record, &step);
	rules_step(&scene.rules, &step);
	model_settle(&step);
}

void play(const struct program *program, enum event_id id, enum phase phase, int error,
	  const void *fields, const void *tail, size_t tail_size)
{
	const struct event_info *info = event_info(id);
	union record_buffer buffer;
	struct record *record = record_init(&buffer, id, phase);

	memcpy(record + 1, (const struct record *)fields + 1, info->size - sizeof(*record));
	record->present = ((const struct record *)fields)->present;
	record->pid = program->pid;
	record->tid = program->tid;
	record->depth = program->depth;
	record->time = scene.now += MICROSECOND;
	if (scene.shape.direct && (id == EVENT_ibv_post_send || id == EVENT_completion))
		record->present |= IS_DIRECT;
	else if (!(info->classes & CLASS_FACT))
		record->caller = 0x1000 + id;
	if (phase == PHASE_RETURN) {
		buffer.call.error = error;
		buffer.call.failed = error != 0;
	}
	if (tail)
		record_set_tail(&buffer, tail, tail_size);
	if (scene.shape.garble && record->tail && info->classes & (CLASS_SEND | CLASS_RECV))
		garble((void *)record);
	scene_feed(program->host, record);
}

void play_call(const struct program *program, enum event_id id, int error, const void *fields)
{
	play(program, id, PHASE_ENTER, 0, fields, NULL, 0);
	play(program, id, PHASE_RETURN, error, fields, NULL, 0);
}

void *scene_allocate(size_t size)
{
	struct link *link = allocate(sizeof(*link) + size);

	list_append(&scene.allocations, link);
	return link + 1;
}

void idle(unsigned int milliseconds)
{
	for (unsigned int passed = 0; passed < milliseconds; passed += TICK_MS) {
		scene.now += TICK_MS * MILLISECOND;
		FACT(&(struct program){ client->host }, tick, );
	}
}

void open_device(struct program *program, const char *name, uint8_t address)
{
	uint32_t context = next_serial(program, KIND_CONTEXT);
	bool infiniband = scene.shape.infiniband;
	device_event device = {
		.context = context,
		.transport = scene.shape.iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB,
		.vendor_id = scene.shape.vendor_id,
		.num_comp_vectors = 2,
		.max_mr_size = UINT64_MAX,
		.max_qp_wr = 16384,
		.max_sge = 30,
		.max_cqe = 32767,
		.max_srq_wr = 16384,
		.max_srq_sge = 27,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.phys_port_cnt = 1,
	};

	strncpy(device.name, name, sizeof(device.name) - 1);
	program->context = context;
	program->lid = infiniband ? address : 0;
	program->gid = (struct gid){ { [10] = 0xff, 0xff, 192, 0, 2, address } };
	program->pd = next_serial(program, KIND_PD);
	CALLS(program, ibv_open_device, .context = context);
	play(program, EVENT_device, PHASE_ONCE, 0, &device, NULL, 0);
	FACT(program, port, .context = context, .port_num = 1, .state = IBV_PORT_ACTIVE,
	     .link_layer = infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
	     .active_mtu = IBV_MTU_1024, .max_mtu = IBV_MTU_4096, .max_msg_sz = 8928,
	     .gid_tbl_len = 16, .pkey_tbl_len = 1, .lid = program->lid, .lmc = scene.shape.lmc,
	     .gids_complete = true);
	FACT(program, gid, .context = context, .port_num = 1, .index = 1, .gid = program->gid,
	     .gid_type = infiniband ? IBV_GID_TYPE_IB : IBV_GID_TYPE_ROCE_V2);
	CALLS(program, ibv_alloc_pd, .context = context, .pd = program->pd);
}

void start_program(struct program *program, const char *host, uint8_t address)
{
	uint32_t pid = ++scene.counter;

	*program = (struct program){ host, pid, pid };
	play(program, EVENT_process, PHASE_ONCE, 0, &(process_event){ .comm = "app" }, "app", 3);
	open_device(program, "dev0", address);
}

void end_program(struct program *program, enum ending how, int code)
{
	FACT(program, process_exit, .how = how, .code = code);
}

struct program *in_thread(const struct program *program, uint32_t thread)
{
	static struct program copy;

	copy = *program;
	copy.tid = program->pid + 1000 * thread;
	return &copy;
}

void scene_start(struct shape shape)
{
	static const char *const hosts[] = { "left", "right" };

	scene = (struct scene){ shape, .now = 1000 * SECOND, .counter = 100 };
	rules_init(&scene.rules, &scene.model, report, NULL);
	client = server = &scene.programs[0];
	start_program(client, hosts[0], 1);
	if (shape.two_processes || shape.two_hosts) {
		server = &scene.programs[1];
		start_program(server, hosts[shape.two_hosts], 1 + shape.two_hosts);
	}
	idle(TICK_MS);
}

void scene_finish(void)
{
	rules_finish(&scene.rules);
}

void scene_free(void)
{
	rules_free(&scene.rules);
	model_free(&scene.model);
	symbols_free();
	buf_free(&scene.shown);
	for (struct link *link = scene.allocations.first, *next; link; link = next) {
		next = link->next;
		free(link);
	}
}
