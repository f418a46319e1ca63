#include "../unit/unit.h"

#include "base/random.h"
#include "sim/flow/sharing.h"

#include <math.h>

enum {
    RESOURCES = 12,
    FLOWS = 40
};
#define TOLERANCE 1e-3

static void add_random_flow(struct vb_sharing *sharing, struct vb_random *random)
{
    uint32_t uses[RESOURCES];
    struct vb_flow flow = {.left_bytes = 1e9, .most_Bps = 1e21, .uses = uses};
    for (uint32_t resource = 0; resource < RESOURCES; resource++) {
        uses[flow.use_count] = resource;
        flow.use_count += vb_random_below(random, 5) == 0;
    }
    if (vb_random_below(random, 3) == 0) {
        flow.most_Bps = 1e8 * (double)(1 + vb_random_below(random, 100));
    }
    vb_sharing_add(sharing, flow);
}

/* The definition: no resource is overfull, and each flow is at its own limit, or is among the
 * fastest on a resource that is full. */
static void assert_max_min_fair(const struct vb_sharing *sharing)
{
    double load[RESOURCES] = {0};
    double fastest[RESOURCES] = {0};
    for (const struct vb_flow *flow = sharing->flows; flow < sharing->flows + FLOWS; flow++) {
        for (const uint32_t *use = flow->uses; use < flow->uses + flow->use_count; use++) {
            load[*use] += flow->Bps;
            fastest[*use] = fmax(fastest[*use], flow->Bps);
        }
    }
    for (const struct vb_flow *flow = sharing->flows; flow < sharing->flows + FLOWS; flow++) {
        bool is_held = flow->Bps == flow->most_Bps;
        for (const uint32_t *use = flow->uses; use < flow->uses + flow->use_count; use++) {
            const double Bps = sharing->resources[*use].Bps;
            assert_true(load[*use] <= Bps * (1 + TOLERANCE));
            is_held |=
                load[*use] >= Bps * (1 - TOLERANCE) && flow->Bps >= fastest[*use] * (1 - TOLERANCE);
        }
        assert_true(is_held);
    }
}

static void rates_are_max_min_fair(VB_UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct vb_random random = {seed};
        struct vb_sharing sharing;
        vb_sharing_init(&sharing, RESOURCES);
        for (uint32_t resource = 0; resource < RESOURCES; resource++) {
            sharing.resources[resource].Bps = 1e9 * (double)vb_random_below(&random, 100);
        }
        for (uint32_t flow = 0; flow < FLOWS; flow++) {
            add_random_flow(&sharing, &random);
        }
        vb_sharing_settle(&sharing, 0);
        assert_max_min_fair(&sharing);
        vb_sharing_free(&sharing);
    }
}

/* With this many flows, rates are not worked out at every change. */
static void a_busy_resource_wastes_little(VB_UNUSED void **state)
{
    struct vb_random random = {1};
    struct vb_sharing sharing;
    uint32_t use = 0;
    double bytes = 0;
    vb_sharing_init(&sharing, 1);
    sharing.resources[0].Bps = 1e12;
    for (int flow = 0; flow < 5000; flow++) {
        const double size = (double)(1 + vb_random_below(&random, 1000000));
        vb_sharing_add(
            &sharing,
            (struct vb_flow){.left_bytes = size, .most_Bps = 1e21, .uses = &use, .use_count = 1});
        bytes += size;
    }
    uint64_t now_ps = 0;
    while (sharing.live_count != 0) {
        now_ps = vb_sharing_settle(&sharing, now_ps);
        for (struct vb_flow *flow; (flow = vb_sharing_ended(&sharing, now_ps)) != NULL;) {
            vb_sharing_remove(&sharing, flow);
        }
    }
    assert_in_range(now_ps, (uint64_t)(0.9999 * bytes), (uint64_t)(1.01 * bytes));
    vb_sharing_free(&sharing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_are_max_min_fair),
        cmocka_unit_test(a_busy_resource_wastes_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
