/* SPDX-License-Identifier: MIT */
/*
 * From the probes' events to records. The kernel knows objects by other numbers than a process
 * does, so they are named here, and adopted at first sight.
 *
 * A process that the preload traces has told of its objects already. The kernel's records about it
 * repeat those: they use the process's own names, and are shown but leave the model alone.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "ibvtrace/schema.h"
#include "ibvtrace/sink.h"
#include "kernel-probes/events.h"
#include "rdmares/storage.h"

struct owner {
	uint32_t pid;
	char module[PROBE_NAME_SIZE]; /* or empty */
	bool is_traced;
	bool is_chosen; /* by -p */
	struct link link;

	struct map names;   /* by object_key(), to a serial */
	struct map devices; /* by index, to the generation of the facts that it was given */
	struct map threads; /* by tid, to a struct traced_thread */
	uint32_t serials[KIND_COUNT];

	/* The kernel destroys what a process leaves behind, so its end is announced late. */
	bool is_ending;
	struct link ending;
	uint64_t last_event;
	enum ending how;
	int code;
};

struct translator {
	struct sink *sink;
	const char *host;
	bool sees_requests; /* of modules */
	uint64_t time;	    /* of the records being made */

	struct map processes;
	struct list modules;
	struct list ending;
	size_t chosen_alive;

	struct map calls;   /* by the kernel's thread, to its innermost struct pending_call */
	struct map devices; /* by index, to a struct device_facts */

	struct rdmares_storage storage;
	uint64_t storage_read_at;

	/* The last call to fail, whose command is about to fail too. */
	struct {
		uint64_t thread;
		int error;
	} failures[16];
};

/* One event on its way to being a record. */
struct draft {
	struct translator *translator;
	const struct probe_event *event;
	struct owner *owner;
	uint32_t tid;
	unsigned int depth;
	union record_buffer *buffer;
};

/* owners.c */
struct owner *owner_of(struct translator *translator, const struct probe_owner *who);
void owner_exits(struct owner *owner, struct translator *translator, int wait_status);
/* Learns from a record of the preload's. */
void observe_record(struct translator *translator, const struct record *record);
/* Announces the ends that are due, or all that are known. */
void end_owners(struct translator *translator, bool all);
void free_owners(struct translator *translator);
/* The call that a traced thread is in, or NULL; and how many there are. */
const struct record *traced_call(const struct owner *owner, uint32_t tid);
unsigned int traced_depth(const struct owner *owner, uint32_t tid);
/* The object that the thread's call makes is the one with this key. */
void await_name(struct owner *owner, uint32_t tid, enum kind kind, uint64_t key);

/* names.c */
static inline uint64_t kernel_key(enum kind kind, uint32_t device, uint32_t number)
{
	return (uint64_t)kind << 56 | (uint64_t)(device & 0xffffff) << 32 | number;
}

uint64_t qp_key(uint32_t device, const struct probe_qp *qp);
uint64_t cm_key(uint64_t id);
void set_name(struct owner *owner, uint64_t key, uint32_t serial);
void forget_name(struct owner *owner, uint64_t key);
/* For an object that has just been created. 0 if its process is traced, and yet to name it. */
uint32_t new_name(const struct draft *draft, enum kind kind, uint64_t key);
/* 0 if it has none. In a traced process it is that field of the call that the thread is in. */
uint32_t known_name(const struct draft *draft, uint64_t key, const char *field);

/* Each of these adopts the object if need be. `field` is as above, or NULL. */
uint32_t name_context(const struct draft *draft);
uint32_t name_pd(const struct draft *draft, uint32_t pd);
uint32_t name_cq(const struct draft *draft, uint32_t cq, uint32_t entries, const char *field);
uint32_t name_srq(const struct draft *draft, uint32_t srq, uint32_t pd);
uint32_t name_qp(const struct draft *draft, const struct probe_qp *qp);
uint32_t name_mr(const struct draft *draft, const struct probe_mr *mr);
uint32_t name_cm_id(const struct draft *draft, const struct probe_cm *cm);

/* translate.c */
void translate(struct translator *translator, const struct probe_event *event);
void translator_free(struct translator *translator);
/* Starts the draft's record. Naming an object may publish others first. */
void *draft_start(const struct draft *draft, enum event_id id);
/* Publishes it: a call as its return, with the event's error. */
void draft_publish(const struct draft *draft);
/* Publishes some other record on behalf of an owner. */
void publish_for(struct translator *translator, const struct owner *owner, struct record *record);
/* Publishes the draft as a call's entry, and keeps it for the return. */
struct pending_call {
	struct pending_call *outer;
	uint32_t type;
	uint32_t pid;
	uint32_t device;
	uint64_t key; /* of what it destroys, or has made */
	union {
		struct probe_qp qp;
		struct probe_reg_mr registration;
	};
	union record_buffer buffer;
};
struct pending_call *draft_enter(const struct draft *draft);
struct owner *owner_with_pid(struct translator *translator, uint32_t pid);

/* devices.c */
void learn_devices(struct translator *translator);
/* Empty if it is not known. */
const char *device_name(struct translator *translator, uint32_t index);
/* Publishes the facts about the draft's device, unless its owner has them as they are now. */
void describe_device(const struct draft *draft, uint32_t context);
/* Makes the next description ask the device again. */
void invalidate_device(struct translator *translator, uint32_t index);
void free_devices(struct translator *translator);

/* verbs.c, connections.c and data_path.c fill in and publish one type of event each. */
typedef void translation(const struct draft *draft);
translation translate_create_qp, translate_modify_qp, translate_destroy_qp, translate_reg_mr,
	translate_alloc_mr, translate_dereg_mr, translate_mr_added, translate_command;
/* Adds a call's results to its record, just before that is published. */
void finish_call(const struct draft *draft, const struct pending_call *call);
/* NULL if the failure is of no interest. */
const char *command_name(const struct probe_command *command);
translation translate_cm_call, translate_cm_event, translate_send_rej;
translation translate_post, translate_post_failed, translate_completion, translate_async,
	translate_drop;

/* existing.c: introduces a process that was running before the probes, with its QPs. */
void adopt_process(struct translator *translator, const struct rdmares *res, uint32_t pid);
