/* The header in front of each datagram in a program's buffer. */
#include "base/error.h"

#include <infiniband/umad.h>
#include <stdatomic.h>

static _Atomic int debug_level;

VB_EXPORT size_t umad_size(void)
{
    return sizeof(ib_user_mad_t);
}

VB_EXPORT void *umad_get_mad(void *umad)
{
    return ((ib_user_mad_t *)umad)->data;
}

VB_EXPORT int umad_status(void *umad)
{
    return (int)((ib_user_mad_t *)umad)->status;
}

VB_EXPORT ib_mad_addr_t *umad_get_mad_addr(void *umad)
{
    return &((ib_user_mad_t *)umad)->addr;
}

VB_EXPORT int umad_set_addr_net(void *umad, __be16 dlid, __be32 dqp, int sl, __be32 qkey)
{
    ib_mad_addr_t *address = umad_get_mad_addr(umad);
    address->lid = dlid;
    address->qpn = dqp;
    address->sl = sl;
    address->qkey = qkey;
    return 0;
}

VB_EXPORT int umad_set_addr(void *umad, int dlid, int dqp, int sl, int qkey)
{
    return umad_set_addr_net(umad, htobe16(dlid), htobe32(dqp), sl, htobe32(qkey));
}

VB_EXPORT int umad_set_grh(void *umad, void *mad_addr)
{
    const ib_mad_addr_t *given = mad_addr;
    ib_mad_addr_t *address = umad_get_mad_addr(umad);
    address->grh_present = given != NULL;
    if (given != NULL) {
        address->ib_gid = given->ib_gid;
        address->hop_limit = given->hop_limit;
        address->traffic_class = given->traffic_class;
        address->flow_label = htobe32(given->flow_label); /* It comes in the host's order. */
    }
    return 0;
}

VB_EXPORT int umad_set_pkey(void *umad, int pkey_index)
{
    umad_get_mad_addr(umad)->pkey_index = pkey_index;
    return 0;
}

VB_EXPORT int umad_get_pkey(void *umad)
{
    return umad_get_mad_addr(umad)->pkey_index;
}

VB_EXPORT int umad_debug(int level)
{
    if (level >= 0) {
        debug_level = level;
    }
    return debug_level;
}

VB_EXPORT void umad_addr_dump(ib_mad_addr_t *addr)
{
    char gid[INET6_ADDRSTRLEN];
    vb_warn("LID %u, queue pair %u, Q_Key 0x%x, SL %u, P_Key index %u", be16toh(addr->lid),
            be32toh(addr->qpn), be32toh(addr->qkey), addr->sl, addr->pkey_index);
    if (addr->grh_present) {
        vb_warn("GID %s, from index %u, hop limit %u, traffic class %u, flow label 0x%x",
                inet_ntop(AF_INET6, addr->gid, gid, sizeof gid), addr->gid_index, addr->hop_limit,
                addr->traffic_class, be32toh(addr->flow_label));
    }
}

VB_EXPORT void umad_dump(void *umad)
{
    ib_user_mad_t *mad = umad;
    vb_warn("agent %u, status %u, timeout %u ms", mad->agent_id, mad->status, mad->timeout_ms);
    umad_addr_dump(&mad->addr);
}
