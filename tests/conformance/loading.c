/* The verbs through dlopen. This program does not link libibverbs. */
#include "fixture/memory.h"
#include "fixture/runner.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>

static const struct library {
    const char *name;
    const char *version; /* NULL asks for the default. */
} libraries[] = {
    {"libibverbs.so.1", NULL},
    {"libibverbs.so", "IBVERBS_1.1"},
    {SYSTEM_LIBIBVERBS, "IBVERBS_1.1"},
};

static void *find(const char *symbol, const char *version)
{
    const struct library *library = current_row();
    void *handle = dlopen(library->name, RTLD_NOW);
    assert_non_null(handle);
    void *found = version != NULL ? dlvsym(handle, symbol, version) : dlsym(handle, symbol);
    if (found == NULL) {
        fail_msg("%s", dlerror());
    }
    return found;
}

#define VERB(name) ((__typeof__(&(name)))find(#name, library->version))

static void loaded_verbs_reach_the_fabric(void)
{
    const struct library *library = current_row();
    int count = 0;
    struct ibv_device **list = VERB(ibv_get_device_list)(&count);
    assert_int_equal(count, 1);
    struct ibv_context *context = VERB(ibv_open_device)(list[0]);
    assert_non_null(context);
    struct ibv_pd *pd = VERB(ibv_alloc_pd)(context);
    assert_non_null(pd);
    struct ibv_mr *mr = VERB(ibv_reg_mr)(pd, map_pages(KIB), KIB, IBV_ACCESS_LOCAL_WRITE);
    assert_non_null(mr);
    struct ibv_cq *cq = VERB(ibv_create_cq)(context, 1, NULL, NULL, 0);
    assert_non_null(cq);
    struct ibv_wc wc;
    assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
    assert_int_equal(VERB(ibv_destroy_cq)(cq), 0);
    assert_int_equal(VERB(ibv_dereg_mr)(mr), 0);
    assert_int_equal(VERB(ibv_dealloc_pd)(pd), 0);
    assert_int_equal(VERB(ibv_close_device)(context), 0);
}

static void symbols_have_the_versions_of_rdma_core(void)
{
    static const char *const versions[][2] = {
        {"ibv_create_comp_channel", "IBVERBS_1.0"},  {"ibv_create_qp", "IBVERBS_1.1"},
        {"ibv_get_pkey_index", "IBVERBS_1.5"},       {"ibv_qp_to_qp_ex", "IBVERBS_1.6"},
        {"ibv_reg_mr_iova", "IBVERBS_1.7"},          {"ibv_reg_mr_iova2", "IBVERBS_1.8"},
        {"ibv_get_device_index", "IBVERBS_1.9"},     {"ibv_query_ece", "IBVERBS_1.10"},
        {"_ibv_query_gid_ex", "IBVERBS_1.11"},       {"ibv_reg_dmabuf_mr", "IBVERBS_1.12"},
        {"ibv_is_fork_initialized", "IBVERBS_1.13"}, {"ibv_query_qp_data_in_order", "IBVERBS_1.14"},
    };
    for (size_t i = 0; i < COUNT(versions); i++) {
        assert_ptr_equal(find(versions[i][0], versions[i][1]), dlsym(RTLD_DEFAULT, versions[i][0]));
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(loaded_verbs_reach_the_fabric), ROWS(libraries)},
        {TEST(symbols_have_the_versions_of_rdma_core), ROWS(libraries)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
