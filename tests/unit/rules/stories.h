/* SPDX-License-Identifier: MIT */
/* What the rules are tested on. Each list ends with an empty entry. */
#pragma once

#include "scene.h"

/* A mistake. Told with `wrong` false it is the near miss, which differs in as little as it can. */
struct mistake {
	const char *name;
	void (*tell)(bool wrong);
	enum rule rule;
	const char *says;
	bool (*suits)(const struct shape *shape); /* NULL for every shape */
};

#define MISTAKE(tell, rule, ...)                      \
	{                                             \
#tell, tell, RULE_##rule, __VA_ARGS__ \
	}

/* One more way in which a rule is worded. `tell` is given `variant`, and has no near miss. */
struct wording {
	void (*tell)(int variant);
	int variant;
	enum rule rule;
	const char *says;
};

extern const struct wording call_wordings[], request_wordings[];

/* A correct program that could be taken for a faulty one. */
struct legal {
	const char *name;
	void (*tell)(void);
	bool (*suits)(const struct shape *shape);
};

#define LEGAL(tell, ...)                 \
	{                                \
#tell, tell, __VA_ARGS__ \
	}

extern const struct mistake call_mistakes[], request_mistakes[], peer_mistakes[], wait_mistakes[],
	verdict_mistakes[], adapter_mistakes[], lifetime_mistakes[], buffer_mistakes[];
extern const struct legal legal_stories[];

/* Plays a random correct program. With `faulty` it ends in one mistake, whose rule is returned. */
enum rule play_random_program(unsigned int seed, bool faulty);

static inline bool on_roce(const struct shape *shape)
{
	return !shape->infiniband;
}

static inline bool has_two_processes(const struct shape *shape)
{
	return shape->two_processes || shape->two_hosts;
}

static inline bool has_srq(const struct shape *shape)
{
	return shape->srq;
}

static inline bool has_no_srq(const struct shape *shape)
{
	return !shape->srq;
}

static inline bool has_cm(const struct shape *shape)
{
	return shape->cm;
}

static inline enum ibv_wc_status status_if(bool wrong, enum ibv_wc_status status)
{
	return wrong ? status : IBV_WC_SUCCESS;
}

/* Posts a request from `here`, and polls its completion. */
static inline void carry_out(struct work work, enum ibv_wc_status status)
{
	post(here, &work);
	complete(here, &work, status);
}

/* Aims `here` at a QP that is not in the trace. */
static inline void connect_to_stranger(void)
{
	make_pair(IBV_QPT_RC);
	here->attributes->ah_dgid.raw[15] = here->attributes->ah_dlid = 99;
	set_up(here);
}
