// SPDX-License-Identifier: MIT
/* What --buffers finds, and what --inject causes. */
#include "stories.h"

static void start_checking(void)
{
	FACT(client, buffers_checked, .page_size = 4096);
	if (server != client)
		FACT(server, buffers_checked, .page_size = 4096);
	connect_pair(IBV_QPT_RC);
}

static void write_after_release(const struct end *releaser, bool wrong)
{
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	FACT(releaser->program, pages_released, .mr = releaser->memory.mr, .length = 4096,
	     .addr = releaser->memory.addr + (wrong ? 0 : 4096), .call = "munmap");
	/* Between hosts, a release must be earlier by more than their clocks may differ. */
	idle(3000);
	write.sges[0].addr = here->memory.addr;
	write.remote_addr = there->memory.addr;
	carry_out(write, IBV_WC_SUCCESS);
}

static void writes_from_released_pages(bool wrong)
{
	start_checking();
	write_after_release(here, wrong);
}

static void writes_to_released_pages(bool wrong)
{
	start_checking();
	write_after_release(there, wrong);
}

static void changes_source(bool wrong)
{
	start_checking();

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	succeed(here, &write);
	if (wrong)
		FACT(client, buffer_changed, .qp = here->qp, .queue = QUEUE_SEND,
		     .opcode = IBV_WR_RDMA_WRITE, .number = write.number, .wr_id = write.wr_id,
		     .addr = write.sges[0].addr, .length = 64, .changed_to = 64);
}

static void forwards_without_fence(bool wrong)
{
	start_checking();

	struct work read = posted(here, IBV_WR_RDMA_READ, 64);
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.sges[0] = read.sges[0];
	write.remote_addr = read.remote_addr + 1024;
	write.flags |= wrong ? 0 : IBV_SEND_FENCE;
	post(here, &write);
	succeed(here, &read);
	succeed(here, &write);
}

static void meets_injected_failure(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	if (wrong)
		FAILS(client, ibv_alloc_pd, ENOMEM, WITH(IS_INJECTED), .context = client->context);
	end_program(client, ENDING_EXIT, 1);
}

const struct mistake buffer_mistakes[] = {
	MISTAKE(writes_from_released_pages, MR_STALE, "its MR's pages that munmap() released"),
	MISTAKE(writes_to_released_pages, MR_STALE, "the peer's pages that munmap() released"),
	MISTAKE(changes_source, BUFFER_CHANGED, "changed before its completion was polled"),
	MISTAKE(forwards_without_fence, BUFFER_OVERLAP, "has no fence"),
	MISTAKE(meets_injected_failure, INJECTED, "made ibv_alloc_pd fail with ENOMEM"),
	{ 0 },
};
