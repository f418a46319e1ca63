/* Membership of multicast groups. Each attachment is a claim, and a user of its queue pair. */

#include "live/adapter/qp.h"
#include "live/fabric/address.h"
#include "live/shared/claims.h"

#include <errno.h>

static int check_group(const struct vb_qp *qp, const union ibv_gid *group, uint16_t lid)
{
    const bool lid_fits = vb_fabric_is_ethernet(qp->object.context->fabric) ||
                          (lid >= VB_MULTICAST_LID_FIRST && lid != UINT16_MAX);
    if (qp->type != IBV_QPT_UD) {
        return vb_reject(EINVAL, "only a UD queue pair can be in a group");
    }
    if (!vb_gid_is_multicast(group) || !lid_fits) {
        return vb_reject(EINVAL, "the %s is not a multicast one", lid_fits ? "GID" : "LID");
    }
    return vb_object_check(&qp->object, qp->verbs.qp_base.handle);
}

/* Also counts the adapter's attachments to the group. */
static struct vb_claim *find_attachment(const struct vb_qp *qp,
                                        const struct vb_claim_subject *group, uint32_t *count)
{
    for (struct vb_claim *claim = NULL;
         (claim = vb_claim_next(vb_self.arena, group, claim)) != NULL; ++*count) {
        if (claim->value == qp->number) {
            return claim;
        }
    }
    return NULL;
}

int vb_qp_attach(struct ibv_qp *qp, const union ibv_gid *group, uint16_t lid)
{
    struct vb_qp *own = vb_qp_of(qp);
    const struct vb_claim_subject subject =
        vb_multicast_subject(own->object.context->adapter, group);
    uint32_t count = 0;
    int error = check_group(own, group, lid);
    vb_control_lock();
    if (error == 0 && find_attachment(own, &subject, &count) == NULL) {
        const bool attached =
            count < VB_MAX_MCAST_QP_ATTACH &&
            vb_claim_take(vb_self.arena, vb_self.id, &subject, own->number) != NULL;
        own->object.users += attached;
        error = attached
                    ? 0
                    : vb_reject(ENOMEM,
                                "the group has %u members on this adapter, and room for no more",
                                count);
    }
    vb_control_unlock();
    return vb_verb_end("ibv_attach_mcast", error);
}

int vb_qp_detach(struct ibv_qp *qp, const union ibv_gid *group, uint16_t lid)
{
    struct vb_qp *own = vb_qp_of(qp);
    const struct vb_claim_subject subject =
        vb_multicast_subject(own->object.context->adapter, group);
    uint32_t count = 0;
    vb_control_lock();
    struct vb_claim *claim =
        check_group(own, group, lid) == 0 ? find_attachment(own, &subject, &count) : NULL;
    if (claim != NULL) {
        vb_claim_drop(claim);
        own->object.users--;
    }
    vb_control_unlock();
    return vb_verb_end(
        "ibv_detach_mcast",
        claim != NULL ? 0 : vb_reject(EINVAL, "QP %#x is not in that group", own->number));
}

void vb_qp_detach_all(struct vb_qp *qp)
{
    for (uint32_t index = 0; qp->object.users != 0 && index < VB_CLAIM_SLOTS; index++) {
        struct vb_claim *claim = &vb_self.arena->claims[index];
        if (atomic_load(&claim->owner) == vb_self.id &&
            atomic_load(&claim->kind) == VB_CLAIM_MULTICAST && claim->value == qp->number) {
            vb_claim_drop(claim);
            qp->object.users--;
        }
    }
}
