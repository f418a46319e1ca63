/* Memory windows of both types, and invalidation. */
#include "fixture/traffic.h"

enum {
    WINDOW_OFFSET = 4 * KIB + 8,
    WINDOW_BYTES = 8 * KIB,
};

static const struct window_type {
    const char *name;
    enum ibv_mw_type type;
} types[] = {{"type 1", IBV_MW_TYPE_1}, {"type 2", IBV_MW_TYPE_2}};

static struct ibv_mw_bind_info window_of(const struct end *owner)
{
    return (struct ibv_mw_bind_info){.mr = owner->mr,
                                     .addr = owner->iova + WINDOW_OFFSET,
                                     .length = WINDOW_BYTES,
                                     .mw_access_flags = IBV_ACCESS_REMOTE_WRITE};
}

/* The window's new key becomes the end's. */
static void bind_window(struct end *owner, struct ibv_mw *mw, struct ibv_mw_bind_info info,
                        enum ibv_wc_status status)
{
    struct ibv_send_wr *wr = request(owner, IBV_WR_BIND_MW, 0, 0);
    if (mw->type == IBV_MW_TYPE_1) {
        struct ibv_mw_bind bind = {wr->wr_id, IBV_SEND_SIGNALED, info};
        assert_int_equal(ibv_bind_mw(owner->qp, mw, &bind), 0);
    } else {
        wr->bind_mw.mw = mw;
        wr->bind_mw.rkey = ibv_inc_rkey(mw->rkey);
        wr->bind_mw.bind_info = info;
        post(owner, wr);
        mw->rkey = wr->bind_mw.rkey;
    }
    const struct ibv_wc wc = expect_wc(owner, wr->wr_id, status);
    assert_true(status != IBV_WC_SUCCESS || wc.opcode == IBV_WC_BIND_MW);
    owner->rkey = mw->rkey;
}

static struct ibv_mw *allocate_window(struct end *owner, enum ibv_mw_type type, unsigned access)
{
    expose(owner, owner->buffer, owner->length, access);
    struct ibv_mw *mw = ibv_alloc_mw(owner->pd, type);
    assert_non_null(mw);
    return mw;
}

static void expect_write(struct end *initiator, size_t offset, enum ibv_wc_status status)
{
    if (turn_of(initiator)) {
        fill_pattern(initiator->buffer + offset, WINDOW_BYTES, 0);
        complete(initiator, request(initiator, IBV_WR_RDMA_WRITE, offset, WINDOW_BYTES), status);
    }
}

/* For all ranks. Binds a window on a region without remote rights, and writes through it. */
static struct ibv_mw *open_window(struct end *owner, enum ibv_mw_type type)
{
    struct ibv_mw *mw = NULL;
    if (turn_of(owner)) {
        mw = allocate_window(owner, type, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
        bind_window(owner, mw, window_of(owner), IBV_WC_SUCCESS);
    }
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_SUCCESS);
    if (turn_of(owner)) {
        expect_pattern(owner->buffer + WINDOW_OFFSET, WINDOW_BYTES, 0);
    }
    return mw;
}

static enum ibv_mw_type type_of_row(void)
{
    return ((const struct window_type *)current_row())->type;
}

static void window_grants_only_its_own_range(void)
{
    struct end *owner = start_pair((struct shape){0});
    open_window(owner, type_of_row());
    expect_write(owner->peer, WINDOW_OFFSET + 1, IBV_WC_REM_ACCESS_ERR);
}

static void window_grants_only_its_own_rights(void)
{
    struct end *owner = start_pair((struct shape){0});
    open_window(owner, type_of_row());
    if (turn_of(owner->peer)) {
        complete(owner->peer, request(owner->peer, IBV_WR_RDMA_READ, WINDOW_OFFSET, 8),
                 IBV_WC_REM_ACCESS_ERR);
    }
}

static void window_holds_its_region_until_it_is_freed(void)
{
    struct end *owner = start_pair((struct shape){0});
    struct ibv_mw *mw = open_window(owner, type_of_row());
    if (turn_of(owner)) {
        assert_int_equal(ibv_dereg_mr(owner->mr), EBUSY);
        assert_int_equal(ibv_dealloc_mw(mw), 0);
        deregister(owner);
    }
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_REM_ACCESS_ERR);
}

static void only_type_1_serves_other_queue_pairs_of_the_domain(void)
{
    struct end *owner = start_pair((struct shape){0});
    open_window(owner, type_of_row());
    struct end *second = new_end(0, (struct shape){.beside = owner});
    connect_ends(second, new_end(1, (struct shape){0}));
    expect_write(second->peer, WINDOW_OFFSET,
                 type_of_row() == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
}

static void bind_needs_a_region_that_allows_and_holds_it(void)
{
    const struct {
        unsigned access;
        uint64_t length;
    } flaws[] = {
        {IBV_ACCESS_LOCAL_WRITE, WINDOW_BYTES},
        {IBV_ACCESS_MW_BIND, WINDOW_BYTES},
        {IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND, DEFAULT_LENGTH - WINDOW_OFFSET + 1},
    };
    for (size_t i = 0; i < COUNT(flaws); i++) {
        struct end *owner = start_loopback((struct shape){0});
        struct ibv_mw *mw = allocate_window(owner, type_of_row(), flaws[i].access);
        struct ibv_mw_bind_info info = window_of(owner);
        info.length = flaws[i].length;
        bind_window(owner, mw, info, IBV_WC_MW_BIND_ERR);
    }
}

static void rebinding_type_1_revokes_its_former_key(void)
{
    struct end *owner = start_pair((struct shape){0});
    struct ibv_mw *mw = open_window(owner, IBV_MW_TYPE_1);
    const uint32_t former = owner->rkey;
    if (turn_of(owner)) {
        struct ibv_mw_bind_info info = window_of(owner);
        info.addr = owner->iova;
        info.length = DEFAULT_LENGTH;
        bind_window(owner, mw, info, IBV_WC_SUCCESS);
    }
    expect_write(owner->peer, 0, IBV_WC_SUCCESS);
    if (turn_of(owner)) {
        owner->rkey = former;
    }
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_REM_ACCESS_ERR);
}

static void empty_bind_releases_type_1(void)
{
    struct end *owner = start_loopback((struct shape){0});
    struct ibv_mw *mw = open_window(owner, IBV_MW_TYPE_1);
    struct ibv_mw_bind_info info = window_of(owner);
    info.length = 0;
    bind_window(owner, mw, info, IBV_WC_SUCCESS);
    deregister(owner);
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_REM_ACCESS_ERR);
}

static void invalidate_locally(struct end *owner)
{
    request(owner, IBV_WR_LOCAL_INV, 0, 0)->invalidate_rkey = owner->rkey;
    assert_int_equal(complete(owner, &owner->wr, IBV_WC_SUCCESS).opcode, IBV_WC_LOCAL_INV);
}

static void type_2_must_be_invalidated_before_it_is_bound_again(void)
{
    struct end *owner = start_loopback((struct shape){0});
    struct ibv_mw *mw = open_window(owner, IBV_MW_TYPE_2);
    invalidate_locally(owner);
    bind_window(owner, mw, window_of(owner), IBV_WC_SUCCESS);
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_SUCCESS);
    bind_window(owner, mw, window_of(owner), IBV_WC_MW_BIND_ERR);
}

static void local_invalidate_revokes_type_2(void)
{
    struct end *owner = start_pair((struct shape){0});
    open_window(owner, IBV_MW_TYPE_2);
    if (turn_of(owner)) {
        invalidate_locally(owner);
    }
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_REM_ACCESS_ERR);
}

static void send_with_invalidate_revokes_type_2_and_says_so(void)
{
    struct end *owner = start_pair((struct shape){0});
    open_window(owner, IBV_MW_TYPE_2);
    if (turn_of(owner)) {
        post_receive(owner, 1, 0, KIB);
    }
    if (turn_of(owner->peer)) {
        request(owner->peer, IBV_WR_SEND_WITH_INV, 0, 8)->invalidate_rkey = owner->rkey;
        complete(owner->peer, &owner->peer->wr, IBV_WC_SUCCESS);
    }
    if (turn_of(owner)) {
        const struct ibv_wc wc = expect_wc(owner, 1, IBV_WC_SUCCESS);
        assert_true(wc.wc_flags & IBV_WC_WITH_INV);
        assert_int_equal(wc.invalidated_rkey, owner->rkey);
        deregister(owner);
    }
    expect_write(owner->peer, WINDOW_OFFSET, IBV_WC_REM_ACCESS_ERR);
}

static void key_of_a_plain_region_cannot_be_invalidated(void)
{
    struct end *end = start_loopback((struct shape){.timeout = SHORT_TIMEOUT});
    post_receive(end->peer, 1, 0, KIB);
    request(end, IBV_WR_SEND_WITH_INV, 0, 8)->invalidate_rkey = end->peer->rkey;
    complete(end, &end->wr, IBV_WC_RETRY_EXC_ERR);
    expect_wc(end->peer, 1, IBV_WC_LOC_ACCESS_ERR);
    reconnect(end);
    reconnect(end->peer);
    expect_write_lands(end);
}

static void zero_based_window_is_reached_by_offset(void)
{
    struct end *owner = start_loopback((struct shape){0});
    struct ibv_mw *mw = allocate_window(owner, IBV_MW_TYPE_2, FULL_ACCESS | IBV_ACCESS_MW_BIND);
    struct ibv_mw_bind_info info = window_of(owner);
    info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    bind_window(owner, mw, info, IBV_WC_SUCCESS);
    owner->iova = 0;
    expect_write(owner->peer, 0, IBV_WC_SUCCESS);
    expect_pattern(owner->buffer + WINDOW_OFFSET, WINDOW_BYTES, 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(window_grants_only_its_own_range), ROWS(types)},
        {TEST(window_grants_only_its_own_rights), ROWS(types)},
        {TEST(window_holds_its_region_until_it_is_freed), ROWS(types)},
        {TEST(only_type_1_serves_other_queue_pairs_of_the_domain), ROWS(types)},
        {TEST(bind_needs_a_region_that_allows_and_holds_it), ROWS(types)},
        {TEST(rebinding_type_1_revokes_its_former_key)},
        {TEST(empty_bind_releases_type_1)},
        {TEST(type_2_must_be_invalidated_before_it_is_bound_again)},
        {TEST(local_invalidate_revokes_type_2)},
        {TEST(send_with_invalidate_revokes_type_2_and_says_so)},
        {TEST(key_of_a_plain_region_cannot_be_invalidated)},
        {TEST(zero_based_window_is_reached_by_offset)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
