// SPDX-License-Identifier: MIT
/* The calls since rdma-core 44 that can be made on Soft-RoCE. See scripts/check-rdma-core. */
#include <rdma/rdma_cma.h>
#include <rdma/rsocket.h>
#include <sys/epoll.h>

#include "predict.h"

#ifdef HAVE_RDMA_CORE_65

static void regions(void)
{
	struct rig rig = rig_open("rxe0");
	struct ibv_mr_init_attr attr = { 64, IBV_ACCESS_LOCAL_WRITE,
					 IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA,
					 .iova = (uintptr_t)rig.buffer + 4096, .addr = rig.buffer };
	struct ibv_mr *mr = must(ibv_reg_mr_ex(rig.pd, &attr));
	struct ibv_buf *buf;
	void *addr = must(ibv_alloc_buf(rig.pd, 8192, &buf));

	predict("ibv_reg_mr_ex(pd1, addr=%p, length=64, iova=%#lx, access=LOCAL_WRITE) = mr2 {lkey=%#x, rkey=%#x}",
		attr.addr, attr.iova, mr->lkey, mr->rkey);
	predict("ibv_alloc_buf(pd1, length=8192) = %p {buf=%p}", addr, buf);
	mr = must(ibv_reg_buf_mr(rig.pd, buf, addr, 4096, IBV_ACCESS_LOCAL_WRITE));
	predict("ibv_reg_buf_mr(pd1, addr=%p, length=4096, access=LOCAL_WRITE) = mr3 {lkey=%#x, rkey=%#x}",
		addr, mr->lkey, mr->rkey);
	must(ibv_export_buf_dmabuf_fd(buf) == -1 && errno == ENODATA);
	predict("ibv_export_buf_dmabuf_fd(buf=%p) = -1 ENODATA (*)", buf);
	must_succeed(ibv_dereg_mr(mr));
	predict("ibv_dereg_mr(mr3) = 0");
	predict("ibv_free_buf(buf=%p)", buf);
	ibv_free_buf(buf);
}

static void unsupported(void)
{
	struct ibv_context *context = rig_open("rxe0").context;

	must(ibv_query_port_speed(context, 1, &(uint64_t){ 0 }) == EOPNOTSUPP);
	predict("ibv_query_port_speed(context1, port_num=1) = 95 EOPNOTSUPP (*)");
	must(!ibv_alloc_dmah(context, &(struct ibv_dmah_init_attr){ 0 }) && errno == EOPNOTSUPP);
	predict("ibv_alloc_dmah(context1) = NULL EOPNOTSUPP (*)");
	must(ibv_query_comp_cntr_caps(context, &(struct ibv_comp_cntr_caps){ 0 }) == EOPNOTSUPP);
	predict("ibv_query_comp_cntr_caps(context1) = 95 EOPNOTSUPP (*)");
	must(!ibv_create_comp_cntr(context, &(struct ibv_comp_cntr_init_attr){ 0 }));
	predict("ibv_create_comp_cntr(context1) = NULL EOPNOTSUPP (*)");
}

static void sockets(void)
{
	int epoll = repoll_create(0);
	int fd = rsocket(AF_INET, SOCK_STREAM, 0);
	struct epoll_event event = { EPOLLIN };

	predict("repoll_create(flags=0x0) = %d", epoll);
	predict("rsocket(domain=AF_INET, type=SOCK_STREAM, protocol=0) = %d", fd);
	must_succeed(repoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	predict("repoll_ctl(epfd=%d, op=EPOLL_CTL_ADD, fd=%d, events=EPOLLIN) = 0", epoll, fd);
	must_succeed(repoll_wait(epoll, &event, 1, 0));
	predict("repoll_wait(epfd=%d, maxevents=1, timeout_ms=0) = 0", epoll);
}

const struct family families[] = {
	{ "regions", regions },
	{ "unsupported", unsupported },
	{ "sockets", sockets },
	{ 0 },
};

#endif
