#include "compat/watch/sanitizer/keys.h"

#include "compat/watch/sanitizer/report.h"
#include "transport/responder.h"

static struct vb_grave *grave_of(uint32_t key)
{
    return &vb_ledger->graves[vb_scatter(key, VB_GRAVE_BITS)];
}

/* `made` may be NULL. */
static void dig(uint32_t key, const struct vb_tracked *made, vb_site ended)
{
    struct vb_grave *grave = grave_of(key);
    atomic_store(&grave->key, 0);
    grave->owner = vb_key_record(vb_self.arena, key)->owner;
    grave->is_window = made == NULL || made->kind == VB_KIND_WINDOW;
    grave->made = vb_own_deed(made != NULL ? made->made : 0);
    grave->ended = vb_own_deed(ended);
    atomic_store(&grave->key, key);
}

void vb_key_note_end(const struct vb_tracked *tracked, vb_site site)
{
    if (vb_ledger != NULL && tracked->kind == VB_KIND_REGION) {
        dig(((const struct ibv_mr *)tracked->verbs)->lkey, tracked, site);
    } else if (vb_ledger != NULL && tracked->kind == VB_KIND_WINDOW) {
        const uint32_t first_key = ((const struct ibv_mw *)tracked->verbs)->rkey;
        dig(atomic_load(&vb_key_record(vb_self.arena, first_key)->key), tracked, site);
    }
}

void vb_key_note_invalidation(const struct vb_flight *flight, const struct ibv_send_wr *request)
{
    if (request->opcode == IBV_WR_LOCAL_INV ||
        (request->opcode == IBV_WR_SEND_WITH_INV && flight->responder != 0)) {
        dig(request->invalidate_rkey, NULL, flight->site);
    }
}

VB_COLD static void report_if_ended(uint32_t key, uint32_t owner, const char *role, vb_site site)
{
    const struct vb_grave *grave = grave_of(key);
    if (key == 0 || atomic_load(&grave->key) != key || grave->owner != owner) {
        return;
    }
    const char *end = grave->is_window ? "invalidated" : "deregistered";
    const char *start = grave->is_window ? "allocated" : "registered";
    const struct vb_report report = {
        .kind = VB_MISUSE_STALE_KEY,
        .steps = {{grave->made.site != 0 ? start : NULL, grave->made},
                  {end, grave->ended},
                  vb_own_step("used", site)},
    };
    vb_report(&report, "a request uses %s %#x, which has been %s", role, key, end);
}

static void check_key(uint32_t key, uint32_t owner, const char *role, vb_site site)
{
    if (VB_UNLIKELY(atomic_load(&vb_key_record(vb_self.arena, key)->key) != key)) {
        report_if_ended(key, owner, role, site);
    }
}

void vb_check_local_keys(const struct ibv_sge *sges, int count, vb_site site)
{
    for (int i = 0; i < count; i++) {
        if (sges[i].length != 0) {
            check_key(sges[i].lkey, vb_self.id, "lkey", site);
        }
    }
}

void vb_check_keys(const struct vb_flight *flight, const struct ibv_send_wr *request)
{
    const unsigned access = vb_remote_access_for(request->opcode);
    if (!vb_request_has_inline_data(request)) {
        vb_check_local_keys(request->sg_list, request->num_sge, flight->site);
    }
    if (access != 0 && flight->responder != 0 && vb_request_length(request) != 0) {
        check_key(access == IBV_ACCESS_REMOTE_ATOMIC ? request->wr.atomic.rkey
                                                     : request->wr.rdma.rkey,
                  flight->responder, "rkey", flight->site);
    }
}
