/* The decode side fetches each request's blocks into pages of its own, and checks them. */
#include "channel.h"
#include "sides.h"

#include <err.h>
#include <stdio.h>

static const ucp_request_param_t plain = {0};

/* The prefill side's cache. */
struct source {
    struct offer offer;
    ucp_ep_h endpoint;
    ucp_rkey_h key;
};

static void lose_source(void *unused, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)unused, (void)endpoint;
    require_ok(status, "the connection to the prefill side failed");
}

static bool is_within(uint32_t number, uint32_t most)
{
    return number >= 1 && number <= most;
}

static struct offer receive_offer(int channel)
{
    struct offer offer;
    channel_receive(channel, &offer, sizeof offer);
    if (offer.version != PROTOCOL_VERSION || !is_within(offer.shape.layers, MAX_LAYERS) ||
        !is_within(offer.shape.blocks, MAX_BLOCKS) ||
        !is_within(offer.shape.block_kib, MAX_BLOCK_KIB) ||
        !is_within(offer.worker_address_size, MAX_HANDLE_SIZE) ||
        !is_within(offer.key_size, MAX_HANDLE_SIZE)) {
        errx(1, "the other side is no prefill side of version %d", PROTOCOL_VERSION);
    }
    return offer;
}

static struct source attach(const struct worker *worker)
{
    static char handle[MAX_HANDLE_SIZE];
    struct source source = {.offer = receive_offer(worker->channel)};
    const ucp_ep_params_t peer = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)handle,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler.cb = lose_source,
    };
    channel_receive(worker->channel, handle, source.offer.worker_address_size);
    require_ok(ucp_ep_create(worker->handle, &peer, &source.endpoint), "ucp_ep_create");
    channel_receive(worker->channel, handle, source.offer.key_size);
    require_ok(ucp_ep_rkey_unpack(source.endpoint, handle, &source.key), "ucp_ep_rkey_unpack");
    return source;
}

static void fetch(const struct worker *worker, const struct source *source, struct cache *cache,
                  uint32_t request)
{
    static uint32_t theirs[MAX_BLOCKS];
    static ucs_status_ptr_t gets[MAX_BLOCKS];
    const struct shape shape = cache->shape;
    const uint32_t *ours = cache_block_table(cache, request);
    const ucp_request_param_t into_cache = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH,
        .memory_type = cache->memory_type,
        .memh = cache->region,
    };
    channel_receive(worker->channel, theirs, shape.blocks * sizeof *theirs);
    /* Layer by layer, since a decoder can start on the first before the last has come. */
    for (uint32_t layer = 0; layer < shape.layers; layer++) {
        for (uint32_t i = 0; i < shape.blocks; i++) {
            char *to = cache->memory + page_offset(shape, layer, ours[i]);
            const uint64_t from =
                source->offer.cache_address + page_offset(shape, layer, theirs[i]);
            gets[i] = ucp_get_nbx(source->endpoint, to, block_size(shape), from, source->key,
                                  &into_cache);
        }
        for (uint32_t i = 0; i < shape.blocks; i++) {
            worker_finish(worker, gets[i], "fetching a block");
        }
    }
}

static void say_done(const struct worker *worker, const struct source *source, uint32_t request)
{
    ucs_status_ptr_t sending =
        ucp_am_send_nbx(source->endpoint, DONE_MESSAGE, &request, sizeof request, NULL, 0, &plain);
    worker_finish(worker, sending, "saying done");
    /* UCX makes no progress while this side waits for the next block table. */
    worker_finish(worker, ucp_ep_flush_nbx(source->endpoint, &plain), "saying done");
}

void decode(const struct worker *worker, struct cache *cache)
{
    const struct source source = attach(worker);
    const struct shape shape = source.offer.shape;
    cache->shape = shape;
    cache_open(cache, worker, 2);
    for (uint32_t request = 0; request < source.offer.requests; request++) {
        fetch(worker, &source, cache, request);
        cache_verify(cache, request);
        say_done(worker, &source, request);
        printf("request %u: %u layers of %u blocks, %zu bytes, are right\n", request, shape.layers,
               shape.blocks, block_size(shape) * shape.layers * shape.blocks);
    }
    ucp_rkey_destroy(source.key);
    worker_finish(worker, ucp_ep_close_nbx(source.endpoint, &plain), "closing the endpoint");
    cache_close(cache, worker);
}
