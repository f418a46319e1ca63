#include "live/rings/provider.h"

#include "live/adapter/device_memory.h"
#include "live/adapter/explain.h"
#include "live/adapter/path.h"
#include "live/fabric/address.h"
#include "live/rings/completions.h"
#include "live/rings/queue_pair.h"
#include "live/rings/receives.h"
#include "live/rings/verbs_polling.h"
#include "live/rings/watch.h"
#include "live/rings/wqe.h"

#include <errno.h>

static bool offers_rings(void)
{
    vb_control_lock();
    const bool offers = vb_self_locate() && vb_self.fabric->settings.direct_verbs;
    vb_control_unlock();
    return offers;
}

static int fail(const char *verb, int error, const char *cause)
{
    return vb_verb_end(verb, vb_reject(error, "%s", cause));
}

static struct ibv_cq_ex *create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
                                   uint32_t cqe_bytes)
{
    struct ibv_cq_ex *cq = vb_cq_create(context, attr);
    if (cq == NULL) {
        return NULL;
    }
    vb_control_lock();
    const int error = vb_cqe_ring_choose_size(vb_cq_of_extended(cq), cqe_bytes);
    vb_control_unlock();
    if (error != 0) {
        vb_cq_destroy(ibv_cq_ex_to_cq(cq));
    }
    return vb_verb_end("mlx5dv_create_cq", error) == 0 ? cq : NULL;
}

static struct mlx5dv_qp_ex *direct_batches(struct ibv_qp_ex *qp)
{
    vb_control_lock();
    struct mlx5dv_qp_ex *batches = vb_qp_direct_batches(vb_qp_of(&qp->qp_base));
    vb_control_unlock();
    return batches;
}

static int expose_address(struct vb_ah *ah, struct mlx5dv_ah *out)
{
    struct {
        struct vb_attachment attachment;
        struct mlx5_wqe_av av;
    } *address = vb_attach(&ah->object, sizeof *address, NULL);
    if (address == NULL) {
        return ENOMEM;
    }
    const struct vb_fabric *fabric = vb_self.fabric;
    const bool is_ethernet = vb_fabric_is_ethernet(fabric);
    const uint32_t peer =
        is_ethernet ? vb_adapter_with_gid(fabric, &ah->path.grh.dgid) : VB_NO_ADAPTER;
    address->av = vb_wqe_encode_address(&ah->path, is_ethernet);
    if (peer != VB_NO_ADAPTER) {
        vb_adapter_mac(vb_fabric_adapter(fabric, peer), address->av.rmac);
    }
    *out = (struct mlx5dv_ah){.av = &address->av};
    return 0;
}

static int expose_device_memory(const struct vb_device_memory *memory, struct mlx5dv_dm *out)
{
    out->buf = memory->bytes;
    out->length = memory->length;
    out->comp_mask = 0;
    return 0;
}

static int expose_cq(struct vb_cq *cq, struct mlx5dv_cq *out)
{
    const int error = vb_cqe_ring_open(cq, out);
    if (error == 0) {
        vb_cq_poll_through_ring(cq);
    }
    return error;
}

/* NULL for a kind of object that does not exist here. */
static const struct vb_object *object_of(const struct mlx5dv_obj *objects, uint64_t type)
{
    switch (type) {
    case MLX5DV_OBJ_QP:
        return &vb_qp_of(objects->qp.in)->object;
    case MLX5DV_OBJ_CQ:
        return &vb_cq_of(objects->cq.in)->object;
    case MLX5DV_OBJ_SRQ:
        return &vb_srq_of(objects->srq.in)->object;
    case MLX5DV_OBJ_DM:
        return &vb_device_memory_of(objects->dm.in)->object;
    case MLX5DV_OBJ_AH:
        return &vb_ah_of(objects->ah.in)->object;
    case MLX5DV_OBJ_PD:
        return &vb_pd_of(objects->pd.in)->object;
    default:
        return NULL;
    }
}

static int expose_one(struct mlx5dv_obj *objects, uint64_t type)
{
    switch (type) {
    case MLX5DV_OBJ_QP:
        return vb_qp_rings_open(vb_qp_of(objects->qp.in), objects->qp.out);
    case MLX5DV_OBJ_CQ:
        return expose_cq(vb_cq_of(objects->cq.in), objects->cq.out);
    case MLX5DV_OBJ_SRQ:
        return vb_shared_receive_ring_open(vb_srq_of(objects->srq.in), objects->srq.out);
    case MLX5DV_OBJ_DM:
        return expose_device_memory(vb_device_memory_of(objects->dm.in), objects->dm.out);
    case MLX5DV_OBJ_AH:
        return expose_address(vb_ah_of(objects->ah.in), objects->ah.out);
    default:
        *objects->pd.out = (struct mlx5dv_pd){.pdn = vb_pd_of(objects->pd.in)->id};
        return 0;
    }
}

static int expose(struct mlx5dv_obj *objects, uint64_t type)
{
    const struct vb_object *object = object_of(objects, type);
    if (object == NULL) {
        return fail("mlx5dv_init_obj", EOPNOTSUPP, "there are no work queues or DEVX objects");
    }
    if (!vb_object_is_ours(object)) {
        return fail("mlx5dv_init_obj", EINVAL, "the object is the parent process's");
    }
    vb_control_lock();
    const int error = expose_one(objects, type);
    vb_control_unlock();
    if (error == 0 && (type & (MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ | MLX5DV_OBJ_SRQ)) != 0) {
        vb_rings_watch();
    }
    return vb_verb_end("mlx5dv_init_obj", error);
}

const struct vb_provider verbena_provider = {
    .offers_rings = offers_rings,
    .fail = fail,
    .create_cq = create_cq,
    .create_qp = vb_qp_create_with,
    .direct_batches = direct_batches,
    .expose = expose,
};
