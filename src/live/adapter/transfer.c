#include "live/adapter/transfer.h"

#include "live/memory/address_space.h"
#include "live/memory/copy.h"
#include "live/memory/gpu/copy.h"
#include "live/memory/gpu/way.h"
#include "live/memory/mappings.h"
#include "live/memory/reach.h"

#include <string.h>

enum ibv_wc_status vb_message_gather(struct vb_message *message, const struct ibv_send_wr *request,
                                     uint32_t pd, bool written)
{
    const struct vb_key_user user = {.process = vb_self.id, .pd = pd};
    const bool keyless = !written && (request->send_flags & IBV_SEND_INLINE) != 0;
    for (const struct ibv_sge *sge = request->sg_list; sge < request->sg_list + request->num_sge;
         sge++) {
        struct vb_place place = {.address = sge->addr};
        if (VB_UNLIKELY(sge->length == 0)) {
            continue;
        }
        if (VB_UNLIKELY(sge->length > VB_MAX_MESSAGE - message->length)) {
            return IBV_WC_LOC_LEN_ERR;
        }
        if (!keyless) {
            struct vb_key_record *region =
                vb_key_follow(sge->lkey, user, sge->addr, sge->length,
                              written ? IBV_ACCESS_LOCAL_WRITE : 0, &place);
            if (VB_UNLIKELY(region == NULL)) {
                return IBV_WC_LOC_PROT_ERR;
            }
            if (VB_UNLIKELY(!vb_region_is_intact(region))) {
                /* Found out now, before the request has used up a receive. */
                if (!vb_place_is_on_gpu(place) &&
                    !vb_range_is_accessible(place.address, sge->length, written)) {
                    return IBV_WC_LOC_PROT_ERR;
                }
                message->intact = false;
            }
        }
        vb_message_add(message, (void *)place.address, sge->length);
    }
    return IBV_WC_SUCCESS;
}

void vb_message_flatten(const struct vb_message *message, char *to)
{
    for (uint32_t i = 0; i < message->count; i++) {
        const struct vb_piece *piece = &message->pieces[i];
        if (VB_UNLIKELY(!message->intact || vb_is_gpu_address((uint64_t)piece->bytes))) {
            vb_copy_from_self((uint64_t)piece->bytes, to, piece->length);
        } else {
            memcpy(to, piece->bytes, piece->length);
        }
        to += piece->length;
    }
}

void vb_message_fill(const struct vb_message *message, const char *from)
{
    for (uint32_t i = 0; i < message->count; i++) {
        const struct vb_piece *piece = &message->pieces[i];
        if (message->intact) {
            memcpy(piece->bytes, from, piece->length);
        } else {
            vb_copy_to_self((uint64_t)piece->bytes, from, piece->length);
        }
        from += piece->length;
    }
}

/* What a move's outcome means. False: the move was revoked, and is to be made again. */
static bool conclude(const struct vb_target *target, enum vb_moved moved,
                     enum vb_transferred *result)
{
    switch (moved) {
    case VB_MOVED:
        *result = VB_TRANSFERRED;
        return true;
    case VB_MOVE_LOCAL_FAULT:
        *result = VB_TRANSFER_LOCAL_FAULT;
        return true;
    case VB_MOVE_REMOTE_FAULT:
        *result = VB_TRANSFER_DENIED;
        return true;
    case VB_MOVE_REVOKED:
        /* Cleared before the checks, so that a second revocation is not missed. */
        atomic_store(&target->visit.visitor->revoked, false);
        *result = VB_TRANSFER_LOST;
        return !vb_target_is_current(target);
    default:
        *result = VB_TRANSFER_LOST;
        return true;
    }
}

/* Each stretch lies in one local piece and one remote buffer. */
static enum vb_moved move_stretches(const struct vb_target *target,
                                    const struct vb_message *message,
                                    const struct vb_remote_buffers *remote, bool write)
{
    const struct ibv_sge *sge = remote->sges;
    const struct vb_piece *piece = message->pieces;
    uint64_t into_sge = remote->skip;
    size_t into_piece = 0;
    for (uint64_t left = message->length; left != 0;) {
        while (into_sge >= sge->length) {
            into_sge -= sge++->length;
        }
        struct vb_move move = {
            .local = piece->bytes + into_piece,
            .length = vb_min(piece->length - into_piece, sge->length - into_sge),
            .write = write,
            .local_intact = message->intact,
        };
        /* All that goes to this buffer is checked, so that a denied request changes none of it. */
        if (vb_key_follow(sge->lkey, remote->user, sge->addr + into_sge,
                          vb_min(left, sge->length - into_sge), remote->needed,
                          &move.remote) == NULL) {
            return VB_MOVE_REMOTE_FAULT;
        }
        const enum vb_moved moved = vb_reach(&target->visit, &move);
        if (VB_UNLIKELY(moved != VB_MOVED)) {
            return moved;
        }
        left -= move.length;
        into_sge += move.length;
        into_piece += move.length;
        if (into_piece == piece->length) {
            piece++;
            into_piece = 0;
        }
    }
    return VB_MOVED;
}

enum vb_transferred vb_transfer(const struct vb_target *target, const struct vb_message *message,
                                const struct vb_remote_buffers *remote, bool write)
{
    enum vb_transferred result = VB_TRANSFERRED;
    while (!conclude(target, move_stretches(target, message, remote, write), &result)) {
    }
    return result;
}

enum vb_transferred vb_transfer_atomic(const struct vb_target *target, struct ibv_sge word,
                                       struct vb_key_user user, struct vb_atomic operation,
                                       uint64_t *original)
{
    enum vb_transferred result = VB_TRANSFERRED;
    for (bool concluded = false; !concluded;) {
        struct vb_place place;
        const bool allowed = vb_key_follow(word.lkey, user, word.addr, word.length,
                                           IBV_ACCESS_REMOTE_ATOMIC, &place) != NULL;
        concluded = conclude(target,
                             allowed ? vb_reach_atomic(&target->visit, place, operation, original)
                                     : VB_MOVE_REMOTE_FAULT,
                             &result);
    }
    return result;
}
