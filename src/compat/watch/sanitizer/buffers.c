#include "compat/watch/sanitizer/buffers.h"

#include "compat/watch/sanitizer/digest.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/report.h"
#include "compat/watch/valgrind.h"
#include "live/memory/address_space.h"
#include "live/memory/gpu/address.h"
#include "live/memory/mappings.h"
#include "transport/names.h"

#include <inttypes.h>

enum {
    END_BYTES = 128,
    /* Reading every byte three times would cost several times the transfer. So once the first
     * allowance is spent, one in so many long messages is read whole, and the rest at their ends.
     */
    WHOLE_SHARE = 8,
};

static uint64_t allowance_bytes = UINT64_C(64) << 20;

static bool may_read_whole(uint64_t length)
{
    allowance_bytes += length / WHOLE_SHARE;
    if (allowance_bytes < length) {
        return false;
    }
    allowance_bytes -= length;
    return true;
}

/* NULL unless the processor can read it. */
static const char *find_bytes(const struct ibv_sge *sge)
{
    uint64_t address = 0;
    struct vb_key_record *key = vb_key_locate(*sge, &address);
    const bool is_readable =
        key != NULL && key->owner == vb_self.id && !vb_is_gpu_address(address) &&
        (vb_region_is_intact(key) || vb_range_is_accessible(address, sge->length, false));
    return is_readable ? (const char *)address : NULL;
}

static uint32_t fold(uint64_t hash)
{
    /* A program may well send bytes that it never set, such as padding. */
    vb_ask_valgrind(VB_VALGRIND_MAKE_DEFINED, (uint64_t)&hash, sizeof hash);
    const uint32_t folded = (uint32_t)(hash ^ hash >> 32);
    return folded != 0 ? folded : 1;
}

static struct vb_digest take_digest(const struct ibv_send_wr *request, bool is_whole)
{
    const bool is_inline = vb_request_has_inline_data(request);
    uint64_t ends = 0;
    uint64_t middles = 0;
    for (const struct ibv_sge *sge = request->sg_list; sge < request->sg_list + request->num_sge;
         sge++) {
        const char *bytes = is_inline ? (const char *)sge->addr : find_bytes(sge);
        if (bytes == NULL && sge->length != 0) {
            return (struct vb_digest){0};
        }
        if (sge->length > 2 * END_BYTES) {
            ends = vb_hash(vb_hash(ends, bytes, END_BYTES), bytes + sge->length - END_BYTES,
                           END_BYTES);
            middles = is_whole ? vb_hash(middles, bytes, sge->length) : 0;
        } else if (sge->length != 0) {
            ends = vb_hash(ends, bytes, sge->length);
        }
    }
    return (struct vb_digest){fold(ends), is_whole ? fold(middles) : 0};
}

static void follow_stream(struct vb_flights *flights, struct vb_flight *flight,
                          const struct ibv_send_wr *request)
{
    struct vb_stream *stream = &flights->stream;
    if (stream->from != request->sg_list->addr || stream->to != request->wr.rdma.remote_addr) {
        *stream =
            (struct vb_stream){request->sg_list->addr, request->wr.rdma.remote_addr, 0, false};
    } else if ((int32_t)(stream->count - flights->retired) >= 0) {
        stream->is_streamed = true;
        vb_flight_at(flights, stream->count)->is_streamed = true;
    }
    stream->count = flights->posted;
    flight->is_streamed = stream->is_streamed;
}

struct vb_digest vb_buffers_watch(struct vb_flights *flights, struct vb_flight *flight,
                                  const struct ibv_send_wr *request)
{
    const bool is_inline = vb_request_has_inline_data(request);
    if (request->opcode != IBV_WR_RDMA_WRITE && !vb_request_takes_receive(request)) {
        return (struct vb_digest){0};
    }
    const uint64_t length = vb_request_length(request);
    if (request->opcode == IBV_WR_RDMA_WRITE && !is_inline && length != 0) {
        follow_stream(flights, flight, request);
    }
    const struct vb_digest digest =
        take_digest(request, length > 2 * END_BYTES && may_read_whole(length));
    flight->digest = is_inline ? (struct vb_digest){0} : digest;
    return digest;
}

VB_COLD static void report_change(const struct vb_flights *flights, const struct vb_flight *flight,
                                  const struct ibv_send_wr *request, const struct vb_caller *poll)
{
    const struct vb_report report = {
        .kind = VB_MISUSE_BUFFER_CHANGED,
        .is_note = flight->is_streamed || vb_may_have_been_answered(flight->released_ns),
        .steps = {vb_own_step("posted", flight->site),
                  vb_own_step("found changed when its completion was polled", vb_site_of(poll))},
    };
    vb_report(&report,
              "the %" PRIu64 " bytes at %#" PRIx64 " changed before their %s (wr_id %#" PRIx64
              ", QP %#x) had completed",
              vb_request_length(request), request->sg_list->addr, vb_opcode_name(request->opcode),
              request->wr_id, flights->qp->number);
}

VB_COLD static void report_wrong_bytes(const struct vb_flights *flights,
                                       const struct vb_flight *flight,
                                       const struct ibv_send_wr *request)
{
    const struct vb_report report = {.kind = VB_MISUSE_BUFFER_CHANGED,
                                     .is_note = flight->is_streamed,
                                     .steps = {vb_own_step("posted", flight->site)}};
    vb_report(&report,
              "the %" PRIu64 " bytes at %#" PRIx64 " changed before the adapter had read them, so "
              "their %s (wr_id %#" PRIx64 ", QP %#x) sent other bytes than were posted",
              vb_request_length(request), request->sg_list->addr, vb_opcode_name(request->opcode),
              request->wr_id, flights->qp->number);
}

void vb_check_buffers(const struct vb_flights *flights, struct vb_flight *flight,
                      const struct ibv_send_wr *request, const struct vb_caller *poll)
{
    if (flight->digest.ends == 0) {
        return;
    }
    const struct vb_digest now = take_digest(request, flight->digest.whole != 0);
    if (VB_LIKELY(vb_digests_agree(now, flight->digest))) {
        return;
    }
    flight->digest = (struct vb_digest){0};
    if (now.ends != 0 && poll != NULL) {
        report_change(flights, flight, request, poll);
    } else if (now.ends != 0) {
        report_wrong_bytes(flights, flight, request);
    }
}
