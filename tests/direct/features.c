/* What libmlx5 offers and what it refuses. DIRECT_VERBS is set when the fabric has that option. */
#include "by_hand.h"

#include "compat/mlx5/later.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    FIRST_CARD_WITH_OUT_OF_ORDER = 0x1023, /* ConnectX-8 */
};

static void rings_are_offered_only_with_the_option(void)
{
    const bool is_offered = getenv("DIRECT_VERBS") != NULL;
    const struct end *end = start_loopback((struct shape){0});
    struct mlx5dv_qp qp = {0};
    struct mlx5dv_obj objects = {.qp = {end->qp, &qp}};
    assert_int_equal(mlx5dv_is_supported(device()->device), is_offered);
    assert_int_equal(mlx5dv_open_device(device()->device, &(struct mlx5dv_context_attr){0}) != NULL,
                     is_offered);
    assert_int_equal(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP), is_offered ? 0 : EOPNOTSUPP);
}

static void devx_and_its_kin_are_refused(void)
{
    struct mlx5dv_context_attr devx = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
    struct mlx5dv_mkey_init_attr key = {.pd = ibv_alloc_pd(device())};
    uint32_t command[4] = {0};
    expect_errno(mlx5dv_open_device(device()->device, &devx), EOPNOTSUPP);
    expect_errno(mlx5dv_devx_alloc_uar(device(), 0), EOPNOTSUPP);
    expect_errno(mlx5dv_devx_umem_reg(device(), command, sizeof command, 0), EOPNOTSUPP);
    expect_errno(mlx5dv_create_mkey(&key), EOPNOTSUPP);
    assert_int_equal(mlx5dv_devx_general_cmd(device(), command, 16, command, 16), EOPNOTSUPP);
    assert_int_equal(errno, EOPNOTSUPP);
}

/* As NCCL loads it. */
static void every_name_of_the_library_leads_to_the_newest_release(void)
{
    static const char *const names[] = {"libmlx5.so", "libmlx5.so.1", SYSTEM_LIBMLX5};
    for (size_t i = 0; i < COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW);
        assert_non_null(library);
        assert_ptr_equal(dlvsym(library, "mlx5dv_is_supported", "MLX5_1.8"), mlx5dv_is_supported);
        void *(*register_dmabuf)(void) = dlvsym(library, "mlx5dv_reg_dmabuf_mr", "MLX5_1.25");
        assert_non_null(register_dmabuf);
        expect_errno(register_dmabuf(), EOPNOTSUPP);
    }
}

static void out_of_order_placement_is_granted_where_it_is_advertised(void)
{
    const bool is_offered = device_attr().orig_attr.vendor_part_id >= FIRST_CARD_WITH_OUT_OF_ORDER;
    union {
        struct mlx5dv_context context;
        char room[sizeof(struct mlx5dv_context) + sizeof(struct vb_mlx5_later_context)];
    } answer = {.context.comp_mask = UINT64_MAX};
    assert_int_equal(mlx5dv_query_device(device(), &answer.context), 0);
    assert_int_equal((answer.context.comp_mask & VB_MLX5_CONTEXT_MASK_OOO_RECV_WRS) != 0,
                     is_offered);

    struct end *end = new_loopback((struct shape){0});
    const uint32_t most = vb_mlx5_later_context(&answer.context)->ooo_recv_wrs_caps.max_rc;
    struct ibv_qp_init_attr_ex attr = {.send_cq = end->cq,
                                       .recv_cq = end->cq,
                                       .cap = {.max_recv_wr = is_offered ? most + 1 : 1},
                                       .qp_type = IBV_QPT_RC,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD,
                                       .pd = end->pd};
    struct mlx5dv_qp_init_attr direct = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                                         .create_flags = VB_MLX5_QP_CREATE_OOO_DP};
    expect_errno(mlx5dv_create_qp(device(), &attr, &direct), is_offered ? EINVAL : EOPNOTSUPP);
    attr.cap.max_recv_wr = most;
    assert_int_equal(mlx5dv_create_qp(device(), &attr, &direct) != NULL, is_offered);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(rings_are_offered_only_with_the_option)},
        {TEST(devx_and_its_kin_are_refused)},
        {TEST(every_name_of_the_library_leads_to_the_newest_release)},
        {TEST(out_of_order_placement_is_granted_where_it_is_advertised)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
