// SPDX-License-Identifier: MIT
/* The mlx5dv_wr_*() calls, which add to the requests of the ibv_wr_*() calls around them. */
#include "../verbs/builders.h"

#include "../../symbols.h"
#include "ibvtrace/mlx5_ring.h"
#include "mlx5.h"

/* The table has grown since, but what came later only sets up a key. */
#define HOOKED_SIZE (offsetof(struct mlx5dv_qp_ex, wr_memcpy) + sizeof(void *))

_Static_assert(HOOKED_SIZE <= sizeof(((struct qp_ex_state *)0)->vendor), "no room for the table");

IMPORT(mlx5dv_qp_ex_from_ibv_qp_ex, "MLX5_1.10");
IMPORT(mlx5dv_qp_cancel_posted_send_wrs, "MLX5_1.20");
IMPORT(mlx5dv_dci_stream_id_reset, "MLX5_1.21");

/* Both tables are members of libmlx5's own QP struct, this far apart. */
static ptrdiff_t distance;

ALWAYS_INLINE struct ibv_qp_ex *verbs_qp(struct mlx5dv_qp_ex *own)
{
	return (struct ibv_qp_ex *)((char *)own - load_relaxed(distance));
}

ALWAYS_INLINE struct mlx5dv_qp_ex *saved(struct qp_ex_state *state)
{
	return (struct mlx5dv_qp_ex *)state->vendor;
}

static void set_destination(struct qp_ex_state *state, struct ibv_ah *ah, uint32_t dct_number,
			    uint64_t key)
{
	struct staged *staged = staged_last(state);

	if (!(staged->request.parts & HAS_DATAGRAM))
		return;
	staged->ah = ah;
	staged->request.extras.remote_qpn = dct_number;
	staged->request.extras.dc_key = key;
	staged->request.parts |= HAS_DC_KEY | LACKS_QKEY;
}

static void wr_set_dc_addr(struct mlx5dv_qp_ex *own, struct ibv_ah *ah, uint32_t dct_number,
			   uint64_t key)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	set_destination(state, ah, dct_number, key);
	saved(state)->wr_set_dc_addr(own, ah, dct_number, key);
}

static void wr_set_dc_addr_stream(struct mlx5dv_qp_ex *own, struct ibv_ah *ah, uint32_t dct_number,
				  uint64_t key, uint16_t stream)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	set_destination(state, ah, dct_number, key);
	saved(state)->wr_set_dc_addr_stream(own, ah, dct_number, key, stream);
}

static void wr_mr_interleaved(struct mlx5dv_qp_ex *own, struct mlx5dv_mkey *key, uint32_t access,
			      uint32_t repeats, uint16_t count, struct mlx5dv_mr_interleaved *data)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	stage(state, verbs_qp(own), VENDOR_WR_UMR, 0, 0);
	saved(state)->wr_mr_interleaved(own, key, access, repeats, count, data);
}

static void wr_mr_list(struct mlx5dv_qp_ex *own, struct mlx5dv_mkey *key, uint32_t access,
		       uint16_t count, struct ibv_sge *list)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	stage(state, verbs_qp(own), VENDOR_WR_UMR, 0, 0);
	saved(state)->wr_mr_list(own, key, access, count, list);
}

static void wr_mkey_configure(struct mlx5dv_qp_ex *own, struct mlx5dv_mkey *key, uint8_t setters,
			      struct mlx5dv_mkey_conf_attr *attr)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	stage(state, verbs_qp(own), VENDOR_WR_UMR, 0, 0);
	saved(state)->wr_mkey_configure(own, key, setters, attr);
}

static void wr_memcpy(struct mlx5dv_qp_ex *own, uint32_t to_key, uint64_t to, uint32_t from_key,
		      uint64_t from, size_t length)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));

	stage(state, verbs_qp(own), VENDOR_WR_MEMCPY, 0, 0);
	stage_sge(state, (struct ibv_sge){ from, length, from_key }, 0);
	saved(state)->wr_memcpy(own, to_key, to, from_key, from, length);
}

static void wr_raw_wqe(struct mlx5dv_qp_ex *own, const void *wqe)
{
	struct qp_ex_state *state = state_of(verbs_qp(own));
	struct staged *staged = stage(state, verbs_qp(own), IBV_WR_DRIVER1, 0, 0);
	struct ibv_sge sges[MLX5_MOST_SEGMENTS];
	struct request request = { 0 };

	mlx5_read_send(&request, sges, (struct mlx5_wqe){ wqe, SIZE_MAX }, state->object->qp_type);
	/* Its destination is an address and no AH, so it is left out. */
	request.parts &= ~(HAS_DATAGRAM | HAS_DC_KEY);
	request.wr_id = verbs_qp(own)->wr_id;
	request.wr_api = true;
	if (mlx5_can_read(state->object->qp_type))
		*staged = (struct staged){ request, staged->site, .has_length = true };
	else
		staged->request.send_flags = request.send_flags & IBV_SEND_SIGNALED;

	struct ibv_sge *place = stage_data(state, staged->request.num_sge, 0);

	if (place)
		memcpy(place, sges, staged->request.num_sge * sizeof(*sges));
	saved(state)->wr_raw_wqe(own, wqe);
}

void patch_mlx5_builders(struct ibv_qp_ex *qp, struct qp_ex_state *state)
{
	typeof(&mlx5dv_qp_ex_from_ibv_qp_ex) find_table = imported(mlx5dv_qp_ex_from_ibv_qp_ex);
	struct mlx5dv_qp_ex *own = find_table ? find_table(qp) : NULL;
	ptrdiff_t known = 0;

	/* A second copy of libmlx5 may have another distance, and is then left alone. */
	if (!own || (!__atomic_compare_exchange_n(&distance, &known, (char *)own - (char *)qp,
						  false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
		     verbs_qp(own) != qp))
		return;

#define PATCH_WR(name) PATCH(own, saved(state), name, name)
	PATCH_WR(wr_set_dc_addr);
	PATCH_WR(wr_mr_interleaved);
	PATCH_WR(wr_mr_list);
	/* The table does not say how long it is, but the library's version does. */
	if (imported(mlx5dv_qp_cancel_posted_send_wrs)) {
		PATCH_WR(wr_mkey_configure);
		PATCH_WR(wr_raw_wqe);
	}
	if (imported(mlx5dv_dci_stream_id_reset)) {
		PATCH_WR(wr_set_dc_addr_stream);
		PATCH_WR(wr_memcpy);
	}
}
