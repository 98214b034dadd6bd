// SPDX-License-Identifier: MIT
#include "ranks.h"

#include <stdlib.h>

#include "filter.h"
#include "json.h"
#include "phrases.h"
#include "text/json.h"
#include "text/units.h"

#define RANKS_WIDTH 14
#define LINE_WIDTH 100
#define HOSTS_WIDTH 20

struct row {
	struct members members;
	char *ranks;
	char *hosts;
};

static size_t count_hosts(struct members members)
{
	struct map hosts = { 0 };

	for (size_t i = 0; i < members.count; i++)
		map_put(&hosts, (uintptr_t)members.items[i]->host, &hosts);

	size_t count = hosts.count;

	map_free(&hosts);
	return count;
}

static const char *the_hosts(struct members members)
{
	size_t count = count_hosts(members);

	return count > 1 ? counted(count, "host") : the_text(members.items[0]->host, SIZE_MAX);
}

static void print_gap(struct page *page, struct members all, bool (*has)(const struct member *),
		      const char *what)
{
	struct members some = { 0 };

	for (size_t i = 0; i < all.count; i++) {
		if (has(all.items[i]))
			members_add(&some, all.items[i]);
	}
	if (some.count)
		buf_printf(&page->text, "  not seen: %s %s\n", what, the_members(some));
	free(some.items);
}

static bool is_untraced(const struct member *member)
{
	return member->untraced;
}

static bool is_unseen(const struct member *member)
{
	return member->unseen;
}

static bool is_lossy(const struct member *member)
{
	return member->lossy && !member->unseen;
}

static bool lacks_totals(const struct member *member)
{
	return member->wrapped && !member->total_bytes;
}

/* A sentence that would not fit the rest of a line starts the next. */
static void print_sentences(struct buf *out, const char *text)
{
	for (size_t column = 0; *text;) {
		const char *end = strstr(text, ". ");
		size_t length = end ? (size_t)(end + 1 - text) : strlen(text);
		bool fits = column && column + length < LINE_WIDTH;

		buf_printf(out, "%s%.*s", fits ? " " : column ? "\n  " : "  ", (int)length, text);
		column = (fits ? column + 1 : 2) + length;
		text += length + !!end;
	}
	buf_char(out, '\n');
}

void print_verdict(struct page *page, const struct job *job, bool sentences)
{
	struct members all = job_members(job);
	struct buf *out = &page->text;
	struct buf missing = { 0 };

	style_on(page, STYLE_BOLD);
	if (job->ranked)
		buf_printf(out, "A job of %s", counted(job->size ?: all.count, "rank"));
	else
		buf_printf(out, "%zu processes", all.count);
	buf_printf(out, " (%s) on %s", the_text(all.items[0]->comm, SIZE_MAX), the_hosts(all));
	style_off(page);
	buf_char(out, '\n');
	if (sentences)
		print_sentences(out, phrase("%s%s%s", job->verdict, job->stragglers ? " " : "",
					    job->stragglers ?: ""));

	uint64_t missing_count = buf_missing_members(&missing, job);

	if (missing_count)
		buf_printf(out, "  not seen: rank%s %s, of which there is no trace\n",
			   missing_count > 1 ? "s" : "", buf_text(&missing));
	print_gap(page, all, is_untraced, "the calls of untraced");
	print_gap(page, all, is_unseen, "the requests in some queues of");
	print_gap(page, all, is_lossy, "some records of");
	print_gap(page, all, lacks_totals, "the older traffic of");
	buf_free(&missing);
	free(all.items);
}

/* Bytes a second, from its first send that is left to its last; 0 if that is not known. */
static uint64_t rate_of(const struct member *member)
{
	uint64_t span =
		member->last_send > member->first_send ? member->last_send - member->first_send : 0;

	return span ? per_second(member->bytes, span) : 0;
}

static uint64_t sent_by(const struct member *member)
{
	return member->total_bytes > member->bytes ? member->total_bytes : member->bytes;
}

static uint64_t received_by(const struct member *member)
{
	return member->total_received_bytes > member->received_bytes ?
		       member->total_received_bytes :
		       member->received_bytes;
}

static bool knows_bytes(const struct member *member)
{
	return !member->untraced && (!member->unseen || member->sends);
}

static bool knows_quiet(const struct member *member)
{
	return member->last_send + member->last_receive && !member->state.undated;
}

static uint64_t quiet_of(const struct member *member)
{
	return time_between(member->last_send > member->last_receive ? member->last_send :
								       member->last_receive,
			    member->state.time);
}

/* The culprit at the end of its chain of waits, if there is one. */
static const struct member *root_of(const struct member *member)
{
	const struct member *root = member->waits_on;

	for (size_t steps = 0; root && !root->is_culprit; steps++)
		root = steps < member->job->members.count ? root->waits_on : NULL;
	return root;
}

static const char *the_wait(const struct member *member)
{
	const struct member *root = root_of(member);

	if (member->is_culprit || member->is_straggler)
		return member->is_culprit ? "(the culprit)" : "(a straggler)";
	if (!member->waits_on)
		return "";
	if (root && root != member->waits_on)
		return phrase("%s, through others", the_member(root));
	return root ? the_member(root) : "other ranks";
}

static bool is_near(uint64_t a, uint64_t b)
{
	return a <= b + b / 2 && b <= a + a / 2;
}

/* With each degree of `coarseness`, one thing less must be alike. */
static bool are_alike(const struct member *a, const struct member *b, int coarseness)
{
	if (a->is_culprit != b->is_culprit || a->is_straggler != b->is_straggler ||
	    a->state.activity != b->state.activity || a->untraced != b->untraced)
		return false;
	return coarseness > 1 ||
	       (!strcmp(the_activity(a), the_activity(b)) && !strcmp(the_wait(a), the_wait(b)) &&
		(coarseness ||
		 (is_near(sent_by(a), sent_by(b)) && is_near(received_by(a), received_by(b)))));
}

static void free_rows(struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(rows[i].members.items);
		free(rows[i].ranks);
		free(rows[i].hosts);
	}
	free(rows);
}

/* Returns false if they take more than `most` rows. */
static bool fold(struct row **rows, size_t *count, struct members members, size_t most,
		 int coarseness)
{
	for (size_t i = 0; i < members.count; i++) {
		size_t at = most ? 0 : *count;

		while (at < *count &&
		       !are_alike((*rows)[at].members.items[0], members.items[i], coarseness))
			at++;
		if (most && at == most && coarseness < 2)
			return false;
		if (at == *count)
			APPEND(*rows, *count);
		members_add(&(*rows)[at].members, members.items[i]);
	}
	return true;
}

static void print_mean(struct buf *out, struct members members, int width,
		       void (*format)(struct buf *, uint64_t),
		       uint64_t (*value)(const struct member *),
		       bool (*known)(const struct member *))
{
	uint64_t sum = 0;
	size_t count = 0;

	for (size_t i = 0; i < members.count; i++) {
		if (known(members.items[i])) {
			sum += value(members.items[i]);
			count++;
		}
	}
	buf_cell(out, width, format, count ? sum / count : 0, count);
}

static bool knows_rate(const struct member *member)
{
	return rate_of(member);
}

static void print_row(struct page *page, const struct row *row, const int widths[3], bool folded)
{
	const struct member *first = row->members.items[0];
	bool stands_out = first->is_culprit || first->is_straggler;
	struct buf *out = &page->text;

	if (stands_out)
		style_on(page, first->is_culprit ? STYLE_RED : STYLE_YELLOW);
	buf_printf(out, "  %-*s  %-*s  %-*s", widths[0], row->ranks, widths[1], row->hosts,
		   widths[2], the_activity(first));
	print_mean(out, row->members, 9, buf_duration, quiet_of, knows_quiet);
	print_mean(out, row->members, 9, buf_size, sent_by, knows_bytes);
	print_mean(out, row->members, 9, buf_size, received_by, knows_bytes);
	print_mean(out, row->members, 11, buf_rate, rate_of, knows_rate);

	const char *wait =
		!folded && first->waits_on ? the_member(first->waits_on) : the_wait(first);

	if (*wait)
		buf_printf(out, "  %s", wait);
	if (stands_out)
		style_off(page);
	buf_char(out, '\n');
}

static void widen(int *width, const char *text)
{
	if ((int)strlen(text) > *width)
		*width = (int)strlen(text);
}

static void print_rows(struct page *page, const struct job *job, struct row *rows, size_t count,
		       bool folded)
{
	int widths[] = { strlen("ranks"), strlen("where"), strlen("state") };

	for (size_t i = 0; i < count; i++) {
		const struct member *first = rows[i].members.items[0];
		struct buf ranks = { 0 };

		buf_ranges(&ranks, rows[i].members, RANKS_WIDTH);
		finding_set(&rows[i].ranks, "%s", buf_text(&ranks));
		finding_set(&rows[i].hosts, "%s%s", the_hosts(rows[i].members),
			    rows[i].members.count == 1 && job->ranked ? phrase(":%u", first->pid) :
									"");
		widen(&widths[0], rows[i].ranks);
		widen(&widths[1], rows[i].hosts);
		widen(&widths[2], the_activity(first));
		buf_free(&ranks);
	}
	buf_char(&page->text, '\n');
	style_on(page, STYLE_BOLD);
	buf_printf(&page->text, "  %-*s  %-*s  %-*s %9s %9s %9s %11s  %s", widths[0],
		   job->ranked ? "ranks" : "pids", widths[1], "where", widths[2], "state",
		   "quiet for", "sent", "received", "send rate", "waiting on");
	style_off(page);
	buf_char(&page->text, '\n');
	for (size_t i = 0; i < count; i++)
		print_row(page, &rows[i], widths, folded);
}

void print_ranks(struct page *page, const struct job *job, size_t most_rows)
{
	struct members all = job_members(job);
	struct row *rows = NULL;
	size_t count = 0;
	size_t chosen = 0;

	for (size_t i = 0; i < all.count; i++) {
		if (filter_accepts_rank(page->options, all.items[i]->rank))
			all.items[chosen++] = all.items[i];
	}
	all.count = chosen;
	for (int coarseness = 0; !fold(&rows, &count, all, most_rows, coarseness); coarseness++) {
		free_rows(rows, count);
		rows = NULL;
		count = 0;
	}
	if (count)
		print_rows(page, job, rows, count, most_rows);
	free_rows(rows, count);
	free(all.items);
}

static void write_count(struct buf *out, const char *key, uint64_t value, bool known)
{
	if (known)
		json_uint(out, key, value);
	else
		json_null(out, key);
}

static void write_member(struct buf *out, const struct member *member, uint64_t now)
{
	json_line(out, "rank_summary", now, member->host, member->pid, 0);
	write_count(out, "rank", member->rank, member->rank >= 0);
	json_str(out, "state", the_activity(member));
	write_count(out, "quiet_ns", quiet_of(member), knows_quiet(member));
	write_count(out, "sent_bytes", sent_by(member), knows_bytes(member));
	write_count(out, "received_bytes", received_by(member), knows_bytes(member));
	write_count(out, "send_bytes_per_second", rate_of(member), knows_rate(member));
	json_bool(out, "complete",
		  !member->untraced && !member->unseen && !member->lossy && !lacks_totals(member));
	if (member->waits_on)
		json_culprit(out, "waiting_on",
			     &(struct culprit){ member->waits_on->host, member->waits_on->pid,
						member->waits_on->rank });
	else
		json_null(out, "waiting_on");

	const char *call = the_main_call(member);

	json_str(out, "main_thread", *call ? call : NULL);
	json_line_end(out);
}

void write_job(struct page *page, const struct job *job, uint64_t now)
{
	struct members all = job_members(job);
	struct buf *out = &page->text;

	json_line(out, "verdict", now, all.items[0]->host, 0, 0);
	json_str(out, "outcome", outcome_name(job->outcome));
	json_str(out, "message", job->verdict);
	write_count(out, "ranks", job->size, job->size);
	json_uint(out, "processes", all.count);
	json_line_end(out);
	for (size_t i = 0; i < all.count; i++) {
		if (filter_accepts_rank(page->options, all.items[i]->rank))
			write_member(out, all.items[i], now);
	}
	free(all.items);
}
