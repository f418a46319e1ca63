/* The prefill side fills each request's pages and says where they are. It moves no data. */
#include "channel.h"
#include "sides.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

static ucs_status_t take_done(void *released, const void *header, size_t header_size, void *data,
                              size_t size, const ucp_am_recv_param_t *details)
{
    (void)data, (void)size, (void)details;
    uint32_t *count = released;
    if (header_size != sizeof *count || memcmp(header, count, sizeof *count) != 0) {
        errx(1, "the decode side is done with another request than %u", *count);
    }
    printf("request %u: released\n", (*count)++);
    return UCS_OK;
}

static void publish(const struct worker *worker, const struct cache *cache, uint32_t requests)
{
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    void *key = NULL;
    size_t key_size = 0;
    require_ok(ucp_worker_query(worker->handle, &own), "ucp_worker_query");
    require_ok(ucp_rkey_pack(worker->context, cache->region, &key, &key_size), "ucp_rkey_pack");
    const struct offer offer = {
        .version = PROTOCOL_VERSION,
        .requests = requests,
        .worker_address_size = own.address_length,
        .key_size = key_size,
        .cache_address = (uintptr_t)cache->memory,
        .shape = cache->shape,
    };
    channel_send(worker->channel, &offer, sizeof offer);
    channel_send(worker->channel, own.address, own.address_length);
    channel_send(worker->channel, key, key_size);
    ucp_rkey_buffer_release(key);
    ucp_worker_release_address(worker->handle, own.address);
}

static void await_release(const struct worker *worker, const uint32_t *released, uint32_t request)
{
    while (*released <= request) {
        if (!worker_step(worker)) {
            errx(1, "the decode side has gone before it was done with request %u", *released);
        }
    }
}

void prefill(const struct worker *worker, struct cache *cache, uint32_t requests)
{
    static uint32_t released; /* The worker keeps its address. */
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = DONE_MESSAGE,
        .cb = take_done,
        .arg = &released,
    };
    require_ok(ucp_worker_set_am_recv_handler(worker->handle, &handler), "setting a handler");
    cache_open(cache, worker, 1);
    publish(worker, cache, requests);

    /* One request is filled while the one before it is fetched. Gets leave no trace here, so only
     * the "done" message says when pages may be overwritten. */
    for (uint32_t request = 0; request < requests; request++) {
        if (request >= 2) {
            await_release(worker, &released, request - 2);
        }
        cache_fill(cache, request);
        channel_send(worker->channel, cache_block_table(cache, request),
                     cache->shape.blocks * sizeof(uint32_t));
    }
    await_release(worker, &released, requests - 1);
    while (worker_step(worker)) { /* The other side may need this one to close its endpoint. */
    }
    cache_close(cache, worker);
}
