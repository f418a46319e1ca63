#include "compat/watch/sanitizer/races.h"

#include "compat/watch/sanitizer/buffers.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/report.h"

#include <inttypes.h>

static struct vb_write_group *group_of(uint32_t target)
{
    return &vb_ledger->groups[vb_process_slot(target) % VB_WRITE_GROUPS];
}

static struct vb_write *write_at(struct vb_writer *writer, uint32_t count)
{
    return &writer->writes[count % VB_WRITES_PER_WRITER];
}

/* NULL when all are taken; then these writes are compared with others', but are not listed. */
static struct vb_writer *take_writer(uint32_t target, uint32_t qpn)
{
    struct vb_write_group *group = group_of(target);
    for (size_t i = 0; i < VB_WRITERS_PER_GROUP; i++) {
        uint32_t owner = atomic_load(&group->owners[i]);
        if ((owner == 0 || !vb_process_is_alive(vb_self.arena, owner)) &&
            atomic_compare_exchange_strong(&group->owners[i], &owner, vb_self.id)) {
            struct vb_writer *writer = &group->writers[i];
            atomic_store_explicit(&writer->unlisted, writer->listed, memory_order_release);
            writer->target = target;
            writer->qpn = qpn;
            writer->pid = vb_self.record->pid;
            writer->host = vb_self.placement.host;
            writer->low = UINT64_MAX;
            writer->high = 0;
            return writer;
        }
    }
    return NULL;
}

/* Their order makes no difference. Bytes that cannot be read are given the benefit of the doubt. */
static bool are_alike(const struct vb_write *a, const struct vb_write *b)
{
    return a->start == b->start && a->length == b->length &&
           (a->digest.ends == 0 || b->digest.ends == 0 || vb_digests_agree(a->digest, b->digest));
}

VB_COLD static void report_race(const struct vb_writer *other, uint32_t count,
                                const struct vb_write *own, uint32_t qpn)
{
    const struct vb_write *write = &other->writes[count % VB_WRITES_PER_WRITER];
    const uint64_t start = vb_max(write->start, own->start);
    const uint64_t end = vb_min(write->start + write->length, own->start + own->length);
    const uint32_t other_qpn = other->qpn;
    const struct vb_report report = {
        .kind = VB_MISUSE_UNORDERED_WRITES,
        .is_note = vb_may_have_been_answered(write->released_ns),
        .steps = {{"one posted", {write->site, other->pid, other->host}},
                  vb_own_step("the other posted", own->site)},
    };
    /* Its owner may have moved on while this was read. */
    atomic_thread_fence(memory_order_acquire);
    if ((int32_t)(count - other->unlisted) >= 0 && other->listed - count < VB_WRITES_PER_WRITER) {
        vb_report(&report,
                  "QP %#x and QP %#x both write the %" PRIu64 " bytes at %#" PRIx64
                  ", and neither request waits for the other's completion",
                  other_qpn, qpn, end - start, start);
    }
}

static void compare_with(struct vb_writer *other, const struct vb_write *own, uint32_t qpn)
{
    const uint32_t listed = atomic_load_explicit(&other->listed, memory_order_acquire);
    const uint32_t live = vb_min(listed - other->unlisted, VB_WRITES_PER_WRITER - 1);
    for (uint32_t count = listed - live; count != listed; count++) {
        const struct vb_write *write = write_at(other, count);
        if (write->start < own->start + own->length && own->start < write->start + write->length &&
            !are_alike(write, own)) {
            report_race(other, count, own, qpn);
        }
    }
}

static void look_for_races(uint32_t target, const struct vb_write *own, uint32_t qpn)
{
    struct vb_write_group *group = group_of(target);
    for (size_t i = 0; i < VB_WRITERS_PER_GROUP; i++) {
        const uint32_t owner = atomic_load_explicit(&group->owners[i], memory_order_acquire);
        struct vb_writer *other = &group->writers[i];
        if (owner != 0 && other->qpn != qpn && other->target == target &&
            other->low < own->start + own->length && own->start < other->high &&
            vb_process_is_alive(vb_self.arena, owner) &&
            vb_qp_record(vb_self.arena, other->qpn)->state != IBV_QPS_ERR) {
            compare_with(other, own, qpn);
        }
    }
}

static void append(struct vb_writer *writer, struct vb_flight *flight, const struct vb_write *write)
{
    flight->is_listed = true;
    flight->listed_as = atomic_load_explicit(&writer->listed, memory_order_relaxed);
    memcpy(write_at(writer, flight->listed_as), write, sizeof *write);
    writer->low = vb_min(writer->low, write->start);
    writer->high = vb_max(writer->high, write->start + write->length);
    atomic_store_explicit(&writer->listed, flight->listed_as + 1, memory_order_release);
}

void vb_write_list(struct vb_flights *flights, struct vb_flight *flight,
                   const struct ibv_send_wr *request, struct vb_digest digest)
{
    const bool reads = request->opcode == IBV_WR_RDMA_READ;
    if (!reads && request->opcode != IBV_WR_RDMA_WRITE &&
        request->opcode != IBV_WR_RDMA_WRITE_WITH_IMM) {
        return;
    }
    const struct ibv_sge remote = {request->wr.rdma.remote_addr,
                                   (uint32_t)vb_request_length(request), request->wr.rdma.rkey};
    if (remote.length == 0) {
        return;
    }
    /* Reads from one place bring the same bytes. */
    const struct vb_digest source = {vb_scatter(remote.addr + flight->responder, 32) | 1, 0};
    const struct ibv_sge range = reads ? request->sg_list[0] : remote;
    struct vb_write write = {
        .length = range.length, .site = flight->site, .digest = reads ? source : digest};
    const struct vb_key_record *key = vb_key_locate(range, &write.start);
    const uint32_t target = reads ? vb_self.id : flight->responder;
    if (key == NULL || key->owner != target) {
        return;
    }
    flight->direction = reads ? VB_WRITES_HERE : VB_WRITES_THERE;
    struct vb_writer **writer = &flights->writers[flight->direction];
    /* Whatever races with a repeated write has been found with the first. */
    const bool is_repeated = *writer != NULL && (*writer)->target == target &&
                             are_alike(write_at(*writer, (*writer)->listed - 1), &write);
    if (*writer == NULL) {
        *writer = take_writer(target, flights->qp->number);
    }
    if (*writer != NULL && (*writer)->target == target) {
        append(*writer, flight, &write);
    }
    if (!is_repeated) {
        look_for_races(target, &write, flights->qp->number);
    }
}

void vb_write_release(const struct vb_flights *flights, const struct vb_flight *flight)
{
    struct vb_writer *writer = flights->writers[flight->direction];
    if (writer->listed - flight->listed_as <= VB_WRITES_PER_WRITER) {
        atomic_store_explicit(&write_at(writer, flight->listed_as)->released_ns,
                              flight->released_ns, memory_order_release);
    }
}

void vb_write_unlist(struct vb_flights *flights, const struct vb_flight *flight)
{
    struct vb_writer *writer = flights->writers[flight->direction];
    atomic_store_explicit(&writer->unlisted, flight->listed_as + 1, memory_order_release);
    if (writer->listed == flight->listed_as + 1) {
        struct vb_write_group *group = group_of(writer->target);
        atomic_store_explicit(&group->owners[writer - group->writers], 0, memory_order_release);
        flights->writers[flight->direction] = NULL;
    }
}
