// SPDX-License-Identifier: MIT
/* A survey as matrices, by rail and for a few hosts by host, and as JSON Lines. */
#include <stdlib.h>

#include "base/memory.h"
#include "host/proc.h"
#include "output/table.h"
#include "survey.h"
#include "text/json.h"
#include "text/terminal.h"

/* Wider matrices have one number in a cell, and then only a mark. */
#define MOST_FULL_COLUMNS 8
#define MOST_RATE_COLUMNS 16
/* Past this many links, JSON has a line only for those that failed. */
#define MOST_JSON_LINKS 20000

static const char *const outcome_names[OUTCOME_COUNT] = {
	"untried", "no-qp", "no-route", "no-answer", "mtu", "broke", "ok",
};

struct summary {
	size_t links;
	size_t good;
	enum outcome worst;
	uint32_t *rates; /* these two have an entry for each good link */
	uint32_t *round_trips;
};

/* Only the cells on and above the diagonal are filled, since both directions are tried. */
struct matrix {
	struct words labels;
	struct summary *cells;
};

static struct summary *cell_at(const struct matrix *matrix, size_t a, size_t b)
{
	return &matrix->cells[a < b ? a * matrix->labels.count + b : b * matrix->labels.count + a];
}

static struct matrix summarise(const struct survey *survey, struct words labels, bool by_host)
{
	struct matrix matrix = { labels, allocate_array(labels.count * labels.count,
							sizeof(*matrix.cells)) };

	for_each_link(link, survey) {
		const struct mesh_nic *const *ends = link->ends;
		struct summary *cell = by_host ? cell_at(&matrix, ends[0]->host - survey->hosts,
							 ends[1]->host - survey->hosts) :
						 cell_at(&matrix, ends[0]->rail, ends[1]->rail);
		size_t good = cell->good;

		if (!cell->links++ || link->result.outcome < cell->worst)
			cell->worst = link->result.outcome;
		if (link->result.outcome == OUTCOME_GOOD) {
			*APPEND(cell->rates, good) = link->result.mbps;
			*APPEND(cell->round_trips, cell->good) = link->result.round_trip_ns;
		}
	}
	return matrix;
}

static void free_matrix(struct matrix *matrix)
{
	for (size_t i = 0; i < matrix->labels.count * matrix->labels.count; i++) {
		free(matrix->cells[i].rates);
		free(matrix->cells[i].round_trips);
	}
	free(matrix->cells);
}

static const char *rounded(double value)
{
	return phrase("%.*f", value >= 10 ? 0 : value >= 1 ? 1 : value >= 0.1 ? 2 : 3, value);
}

static void add_summary(struct table *table, struct summary *cell, size_t columns)
{
	const char *rate = rounded(median(cell->rates, cell->good) / 1e3);

	if (!cell->links)
		add_cell(table, NULL, NULL);
	else if (columns > MOST_RATE_COLUMNS)
		add_cell(table, cell->good == cell->links ? "+" : "X",
			 cell->good == cell->links ? NULL : STYLE_RED);
	else if (!cell->good)
		add_cell(table, outcome_names[cell->worst], STYLE_RED);
	else if (cell->good < cell->links)
		add_cell(table, phrase("%zu/%zu bad", cell->links - cell->good, cell->links),
			 STYLE_YELLOW);
	else if (columns > MOST_FULL_COLUMNS)
		add_cell(table, rate, NULL);
	else
		add_cell(table,
			 phrase("%sG %sus", rate,
				rounded(median(cell->round_trips, cell->good) / 1e3)),
			 NULL);
}

static void print_matrix(struct buf *out, bool colour, const struct survey *survey,
			 struct words labels, bool by_host)
{
	struct matrix matrix = summarise(survey, labels, by_host);
	struct table table = { 1 + labels.count };
	bool is_wide = labels.count > MOST_FULL_COLUMNS;

	add_cell(&table, by_host ? "HOST" : "RAIL", NULL);
	for (size_t i = 0; i < labels.count; i++)
		add_cell(&table, is_wide ? phrase("%zu", i) : labels.all[i], NULL);
	for (size_t row = 0; row < labels.count; row++) {
		add_cell(&table,
			 is_wide ? phrase("%2zu %s", row, labels.all[row]) : labels.all[row], NULL);
		for (size_t column = 0; column < labels.count; column++)
			add_summary(&table, cell_at(&matrix, row, column), labels.count);
	}
	buf_char(out, '\n');
	print_table(out, colour, &table);
	free_matrix(&matrix);
}

static size_t count_present(const struct survey *survey)
{
	size_t present = 0;

	for (size_t rank = 0; rank < survey->host_count; rank++)
		present += survey->hosts[rank].attendance != NEVER_ARRIVED;
	return present;
}

static size_t count_good(const struct survey *survey)
{
	size_t good = 0;

	for_each_link(link, survey)
		good += link->result.outcome == OUTCOME_GOOD;
	return good;
}

void print_survey(struct buf *out, bool colour, const struct survey *survey,
		  const struct report *report)
{
	size_t present = count_present(survey);
	struct words hosts = { 0 };

	buf_printf(out, "%s with %s: %zu of %s of hosts met, in %s.\n", counted(present, "host"),
		   counted(survey->nic_count, "NIC"), survey->meetings,
		   counted(present * (present - 1) / 2, "pair"), counted(survey->rounds, "round"));
	if (survey->link_count) {
		buf_str(out,
			"A cell has the median Gb/s and round trip of its links, or how they failed.\n");
		print_matrix(out, colour, survey, survey->rails, false);
	}
	if (survey->link_count && survey->host_count > 2 &&
	    survey->host_count <= MOST_RATE_COLUMNS) {
		for (size_t rank = 0; rank < survey->host_count; rank++)
			add_word(&hosts, survey->hosts[rank].label);
		print_matrix(out, colour, survey, hosts, true);
	}
	print_report(out, colour, report);

	const char *links =
		phrase("%zu of %s work%s", count_good(survey), counted(survey->link_count, "link"),
		       survey->link_count == 1 ? "s" : "");

	print_verdict(out, colour, report, phrase("Fit for RDMA: %s", links),
		      phrase("Not fit for RDMA: %s", links));
}

static void write_measures(struct buf *out, uint32_t mbps, uint32_t round_trip_ns)
{
	if (mbps) {
		json_double(out, "gbps", mbps / 1e3);
		json_uint(out, "round_trip_ns", round_trip_ns);
	} else {
		json_null(out, "gbps");
		json_null(out, "round_trip_ns");
	}
}

static void write_end(struct buf *out, const char *key, const struct survey *survey,
		      const struct mesh_nic *nic)
{
	json_object(out, key);
	json_str(out, "host", nic->host->name);
	json_uint(out, "rank", nic->host - survey->hosts);
	json_str(out, "port", survey->rails.all[nic->rail]);
	json_str(out, "address", nic->address);
	json_object_end(out);
}

static void write_rails(struct buf *out, const struct survey *survey, const struct report *report)
{
	struct matrix matrix = summarise(survey, survey->rails, false);

	for (size_t i = 0; i < survey->rails.count * survey->rails.count; i++) {
		struct summary *cell = &matrix.cells[i];

		if (!cell->links)
			continue;
		start_json_line(out, report, "rails");
		json_str(out, "from", survey->rails.all[i / survey->rails.count]);
		json_str(out, "to", survey->rails.all[i % survey->rails.count]);
		json_uint(out, "links", cell->links);
		json_uint(out, "good", cell->good);
		write_measures(out, median(cell->rates, cell->good),
			       median(cell->round_trips, cell->good));
		json_line_end(out);
	}
	free_matrix(&matrix);
}

void print_survey_json(struct buf *out, const struct survey *survey, const struct report *report)
{
	json_header_line(out, report->time, this_host(), 0);
	start_json_line(out, report, "mesh");
	json_uint(out, "ranks", survey->host_count);
	json_uint(out, "arrived", count_present(survey));
	json_uint(out, "rounds", survey->rounds);
	json_uint(out, "pairs", survey->meetings);
	json_uint(out, "links", survey->link_count);
	json_uint(out, "good", count_good(survey));
	json_line_end(out);
	write_rails(out, survey, report);
	for_each_link(link, survey) {
		if (link->result.outcome == OUTCOME_GOOD && survey->link_count > MOST_JSON_LINKS)
			continue;
		start_json_line(out, report, "link");
		write_end(out, "from", survey, link->ends[0]);
		write_end(out, "to", survey, link->ends[1]);
		json_str(out, "result", outcome_names[link->result.outcome]);
		json_uint(out, "largest_payload", link->result.passed);
		write_measures(out, link->result.mbps, link->result.round_trip_ns);
		json_line_end(out);
	}
	print_report_json(out, report);
}
