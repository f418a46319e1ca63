#include "compat/watch/flights.h"

#include "base/clock.h"
#include "compat/watch/sanitizer/buffers.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/sanitizer/races.h"
#include "compat/watch/schedule.h"
#include "live/adapter/backlog.h"
#include "live/adapter/explain.h"
#include "live/adapter/route.h"

#include <stdlib.h>

VB_COLD static struct vb_flights *make_flights(struct vb_qp *qp)
{
    const uint32_t depth = (uint32_t)vb_max(qp->attr.cap.max_send_wr, 1);
    const size_t each = sizeof(struct vb_flight) + qp->sends.request_bytes;
    struct vb_flights *flights = malloc(sizeof *flights + depth * each);
    if (flights != NULL) {
        struct vb_flight *all = (struct vb_flight *)(flights + 1);
        *flights = (struct vb_flights){.qp = qp,
                                       .cq = vb_tracked_find(qp->verbs.qp_base.send_cq),
                                       .mask = depth - 1,
                                       .all = all,
                                       .requests = {(char *)(all + depth), depth}};
        vb_list_init(&flights->link);
    }
    return flights;
}

struct vb_flights *vb_flights_of(struct vb_qp *qp)
{
    struct vb_tracked *tracked = vb_tracked_find(&qp->verbs.qp_base);
    if (tracked != NULL && tracked->flights == NULL) {
        tracked->flights = make_flights(qp);
    }
    return tracked != NULL ? tracked->flights : NULL;
}

static void count_signalled(struct vb_flights *flights, const struct vb_flight *flight, int step)
{
    if (flight->is_signalled) {
        flights->signalled += step;
        if (flights->cq != NULL) {
            flights->cq->signalled += step;
        }
    }
}

static void drop_oldest(struct vb_flights *flights)
{
    const struct vb_flight *flight = vb_flight_at(flights, flights->retired++);
    count_signalled(flights, flight, -1);
    if (flight->is_listed) {
        vb_write_unlist(flights, flight);
    }
}

void vb_flights_free(struct vb_flights *flights)
{
    if (flights != NULL) {
        while (flights->retired != flights->posted) {
            drop_oldest(flights);
        }
        vb_schedule_remove(flights);
        free(flights);
    }
}

/* The queue pair that a request would reach now, if it is on this machine. */
static const struct vb_target *find_responder(struct vb_qp *qp, const struct ibv_send_wr *request,
                                              struct vb_target *found)
{
    if (qp->type == IBV_QPT_UD) {
        const struct vb_arrival arrival = vb_ah_arrival(vb_ah_of(request->wr.ud.ah));
        const uint32_t number = request->wr.ud.remote_qpn & VB_QPN_MASK;
        return arrival.mtu != 0 && vb_target_find(found, number, arrival.adapter, IBV_QPT_UD)
                   ? found
                   : NULL;
    }
    if (vb_request_is_local(request->opcode) || !vb_qp_has_route(qp)) {
        return NULL;
    }
    if (qp->type != IBV_QPT_XRC_SEND) {
        return &qp->route.target;
    }
    const uint32_t number = request->qp_type.xrc.remote_srqn;
    return vb_target_find_xrc_receiver(&qp->route.target, number, found) ? found : NULL;
}

/* All is judged as it is posted, the earliest that an adapter could act on it. */
static void inspect(struct vb_flights *flights, struct vb_flight *flight,
                    const struct ibv_send_wr *request)
{
    struct vb_target found;
    const struct vb_target *responder = find_responder(flights->qp, request, &found);
    flight->responder = responder != NULL ? responder->visit.process : 0;
    vb_check_keys(flight, request);
    vb_check_completion_room(flights, flight);
    const struct vb_digest digest = vb_buffers_watch(flights, flight, request);
    if (responder != NULL) {
        vb_write_list(flights, flight, request, digest);
    }
    if (responder != NULL && vb_request_takes_receive(request)) {
        vb_check_receive_is_posted(flights, flight, responder);
    }
}

void vb_flights_add(struct vb_flights *flights, const struct ibv_send_wr *request, vb_site site,
                    enum ibv_wc_status forced_status)
{
    struct vb_qp *qp = flights->qp;
    /* Another thread's poll may have made the room, and be waiting for the lock. */
    if (flights->posted - flights->retired > flights->mask) {
        vb_flights_retire(flights, NULL);
    }
    struct vb_flight *flight = vb_flight_at(flights, flights->posted);
    struct ibv_send_wr *copy = vb_flight_request(flights, flights->posted);
    *flight = (struct vb_flight){
        .site = site,
        .is_signalled = (request->send_flags & IBV_SEND_SIGNALED) != 0 || qp->sends.signals_all,
        .forced_status = (uint8_t)forced_status,
    };
    vb_request_copy(qp, copy, request);
    count_signalled(flights, flight, 1);
    if (vb_watch.sanitizes && vb_qp_state(qp) == IBV_QPS_RTS) {
        inspect(flights, flight, copy);
    }
    flights->held_messages += vb_request_takes_receive(copy);
    flights->posted++;
}

VB_COLD static void fail_as_asked(struct vb_qp *qp, const struct ibv_send_wr *request,
                                  enum ibv_wc_status status)
{
    const bool responder_fails = status == IBV_WC_REM_ACCESS_ERR ||
                                 status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_OP_ERR;
    if (responder_fails && qp->type != IBV_QPT_UD && vb_qp_has_route(qp)) {
        vb_target_refuse(&qp->route.target, status);
    }
    vb_blame("--inject asked for this");
    qp->sends.posted++;
    vb_send_finish(qp, request, (struct vb_outcome){.status = status});
}

static void submit(struct vb_qp *qp, const struct ibv_send_wr *request, enum ibv_wc_status forced)
{
    if (VB_UNLIKELY(forced != IBV_WC_SUCCESS) && vb_qp_state(qp) == IBV_QPS_RTS) {
        fail_as_asked(qp, request, forced);
    } else if (vb_send_submit(qp, request) != 0) {
        vb_blame("there is no memory to keep it until its turn");
        qp->sends.posted++;
        vb_send_finish(qp, request, (struct vb_outcome){.status = IBV_WC_GENERAL_ERR});
    }
}

/* A request that is to fail waits until all before it have ended. */
static uint32_t count_ready(const struct vb_flights *flights, uint32_t most)
{
    uint32_t count = 0;
    while (count < most &&
           (vb_flight_at(flights, flights->released + count)->forced_status == IBV_WC_SUCCESS ||
            (count == 0 && !vb_has_backlog(flights->qp)))) {
        count++;
    }
    return count;
}

static void mark_released(struct vb_flights *flights, uint32_t position, uint64_t now_ns)
{
    const struct ibv_send_wr *request = vb_flight_request(flights, flights->released);
    struct vb_flight *flight = vb_flight_at(flights, flights->released++);
    flights->held_messages -= vb_request_takes_receive(request);
    if (vb_watch.sanitizes && vb_qp_state(flights->qp) == IBV_QPS_RTS) {
        vb_check_buffers(flights, flight, request, NULL);
        vb_check_keys(flight, request);
        vb_key_note_invalidation(flight, request);
        vb_note_message(flight->responder, now_ns);
    }
    flight->position = position;
    flight->released_ns = now_ns;
    if (flight->is_listed) {
        vb_write_release(flights, flight);
    }
}

void vb_flights_release(struct vb_flights *flights, uint32_t count)
{
    struct vb_qp *qp = flights->qp;
    for (uint32_t ready = 0; (ready = count_ready(flights, count)) != 0; count -= ready) {
        const uint32_t first = flights->released;
        const uint64_t now_ns = vb_now_ns();
        for (uint32_t i = 0; i < ready; i++) {
            mark_released(flights, qp->sends.posted + i, now_ns);
        }
        /* Only a post reuses their room, and it waits for the send queue's lock. */
        vb_watch_unlock();
        for (uint32_t at = first; at != first + ready; at++) {
            submit(qp, vb_flight_request(flights, at), vb_flight_at(flights, at)->forced_status);
        }
        vb_watch_lock();
    }
}

void vb_flights_retire(struct vb_flights *flights, const struct vb_caller *poll)
{
    const uint32_t retired = atomic_load(&flights->qp->sends.retired);
    while (flights->retired != flights->released) {
        struct vb_flight *flight = vb_flight_at(flights, flights->retired);
        if ((int32_t)(retired - flight->position) <= 0) {
            return;
        }
        if (poll != NULL && vb_qp_state(flights->qp) != IBV_QPS_ERR) {
            vb_check_buffers(flights, flight, vb_flight_request(flights, flights->retired), poll);
        }
        drop_oldest(flights);
    }
}
