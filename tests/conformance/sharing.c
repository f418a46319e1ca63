/* Contexts and objects that are imported by descriptor and handle. */
#include "fixture/traffic.h"

#include <fcntl.h>
#include <unistd.h>

static void imported_region_has_the_same_keys_and_outlives_its_import(void)
{
    struct end *end = start_loopback((struct shape){0});
    const int file = dup(device()->cmd_fd);
    struct ibv_context *context = ibv_import_device(file);
    assert_non_null(context);
    struct ibv_pd *pd = ibv_import_pd(context, end->peer->pd->handle);
    assert_non_null(pd);
    struct ibv_mr *mr = ibv_import_mr(pd, end->peer->mr->handle);
    assert_non_null(mr);
    assert_int_equal(mr->rkey, end->peer->rkey);
    assert_int_equal(mr->length, end->peer->length);

    ibv_unimport_mr(mr);
    ibv_unimport_pd(pd);
    assert_int_equal(ibv_close_device(context), 0);
    assert_int_equal(fcntl(file, F_GETFD), -1);
    expect_write_lands(end);
}

static void importer_may_outlive_the_maker_and_destroy_its_objects(void)
{
    struct ibv_context *maker = open_context();
    struct ibv_pd *made = ibv_alloc_pd(maker);
    const uint32_t handle = made->handle;
    struct ibv_context *importer = ibv_import_device(dup(maker->cmd_fd));
    ibv_unimport_pd(made);
    assert_int_equal(ibv_close_device(maker), 0);

    struct ibv_pd *first = ibv_import_pd(importer, handle);
    struct ibv_pd *second = ibv_import_pd(importer, handle);
    struct ibv_mr *mr = register_region(first, map_pages(KIB), KIB, FULL_ACCESS);
    assert_int_equal(ibv_dealloc_pd(second), EBUSY);
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_int_equal(ibv_dealloc_pd(second), 0);

    expect_errno(ibv_reg_mr(first, map_pages(KIB), KIB, FULL_ACCESS), EINVAL);
    expect_errno(ibv_import_pd(importer, handle), ENOENT);
    ibv_unimport_pd(first);
    assert_int_equal(ibv_close_device(importer), 0);
}

static void imported_device_memory_has_the_same_bytes_until_it_is_freed(void)
{
    char bytes[8] = "";
    struct ibv_dm *made = ibv_alloc_dm(device(), &(struct ibv_alloc_dm_attr){.length = KIB});
    struct ibv_dm *imported = ibv_import_dm(device(), made->handle);
    assert_int_equal(ibv_memcpy_to_dm(made, 0, "verbena", sizeof bytes), 0);
    assert_int_equal(ibv_memcpy_from_dm(bytes, imported, 0, sizeof bytes), 0);
    assert_string_equal(bytes, "verbena");
    assert_int_equal(ibv_free_dm(made), 0);
    assert_int_equal(ibv_memcpy_from_dm(bytes, imported, 0, sizeof bytes), EFAULT);
    ibv_unimport_dm(imported);
}

static void only_this_process_and_context_can_be_imported_from(void)
{
    const struct ibv_pd *pd = ibv_alloc_pd(device());
    expect_errno(ibv_import_pd(open_context(), pd->handle), ENOENT);
    expect_errno(ibv_import_dm(device(), pd->handle), ENOENT);
    expect_errno(ibv_import_device(-1), EBADF);

    const int file = dup(device()->cmd_fd);
    start_team(2);
    if (my_rank() == 1) {
        expect_errno(ibv_import_device(file), EOPNOTSUPP);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(imported_region_has_the_same_keys_and_outlives_its_import)},
        {TEST(importer_may_outlive_the_maker_and_destroy_its_objects)},
        {TEST(imported_device_memory_has_the_same_bytes_until_it_is_freed)},
        {TEST(only_this_process_and_context_can_be_imported_from)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
