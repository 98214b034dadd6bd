// SPDX-License-Identifier: MIT
/* The time to write one line like ibvtrace's for a send: with lib/text, and with json-c. */
#include <stdio.h>
#include <time.h>

#include "json_line.h"
#include "text/json.h"

#define LINES 200000

static void with_text(struct buf *out, unsigned int line)
{
	json_object(out, NULL);
	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		json_str(out, texts[i][0], texts[i][1]);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		json_uint(out, numbers[i], line);
	json_object_end(out);
}

static double ns_per_line(void (*write_line)(struct buf *out, unsigned int line))
{
	struct buf out = { 0 };
	clock_t start = clock();

	for (unsigned int line = 0; line < LINES; line++) {
		out.length = 0;
		write_line(&out, line);
	}
	buf_free(&out);
	return 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / LINES;
}

int main(void)
{
	double ours = ns_per_line(with_text);
	double theirs = ns_per_line(with_json_c);

	printf("lib/text %.0f ns a line, json-c %.0f ns: %.1f times as long\n", ours, theirs,
	       theirs / ours);
	return 0;
}
