/* What the built-in manager does besides routing, and the physical layer under it. */
#include "rig.h"

#include "live/fabric/index.h"

enum {
    FABRICS = 300,
    HOSTS_MAX = 64,
};

static void lids_are_aligned_and_unique_whatever_the_file_asks_for(VB_UNUSED void **state)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        struct vb_graph *graph = &rig.plan.graph;
        rig.plan.settings.lmc = VB_LMC_FROM_FILE;
        for (uint32_t port = 0; port < graph->port_count; port++) {
            graph->ports[port].lid = (uint16_t)(draw(8) == 0 ? draw(UINT16_MAX) : draw(40));
            graph->ports[port].lmc = (uint8_t)draw(3);
        }
        const uint32_t first = graph->nodes[0].first_port + 1;
        graph->ports[first].lid = 16;
        rig_start(&rig);
        assert_int_equal(vb_port_state(rig.fabric, first)->lid, 16);
        for (uint32_t host = 0; host < graph->host_count; host++) {
            const uint32_t port = rig_port(&rig, host);
            const struct vb_port_state *own = vb_port_state(rig.fabric, port);
            assert_int_equal(own->lmc, graph->ports[port].lmc);
            assert_int_equal(own->lid % (1U << own->lmc), 0);
            for (uint32_t offset = 0; offset < 1U << own->lmc; offset++) {
                assert_int_equal(vb_port_with_lid(rig.fabric, 0, own->lid + offset), port);
            }
        }
        rig_stop(&rig);
    }
}

static void a_port_s_lids_lead_over_different_cores(VB_UNUSED void **state)
{
    struct rig rig;
    rig_preset(&rig, "fat-tree:4");
    rig.plan.settings.lmc = 2;
    rig_start(&rig);
    uint32_t cores[4];
    for (size_t offset = 0; offset < VB_COUNT(cores); offset++) {
        const struct vb_route_query query = {
            .port = rig_port(&rig, 0),
            .dlid = (uint16_t)(vb_port_state(rig.fabric, rig_port(&rig, 15))->lid + offset)};
        struct vb_route route;
        assert_true(vb_route_trace(rig.fabric, &query, &route));
        assert_int_equal(route.adapter, 15);
        cores[offset] = vb_fabric_port(rig.fabric, route.hops[3])->node;
        for (size_t earlier = 0; earlier < offset; earlier++) {
            assert_int_not_equal(cores[earlier], cores[offset]);
        }
    }
    rig_stop(&rig);
}

static void every_active_port_keeps_its_lid_and_has_a_master_in_reach(VB_UNUSED void **state)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        rig_start(&rig);
        uint16_t lids[HOSTS_MAX] = {0};
        for (uint32_t host = 0; host < rig.fabric->host_count; host++) {
            lids[host] = vb_port_state(rig.fabric, rig_port(&rig, host))->lid;
        }
        for (uint64_t faults = draw(8); faults > 0; faults--) {
            rig_random_fault(&rig);
        }
        for (uint32_t host = 0; host < rig.fabric->host_count; host++) {
            const uint32_t port = rig_port(&rig, host);
            const struct vb_port_state *own = vb_port_state(rig.fabric, port);
            const bool up = own->physical == VB_LINK_UP;
            assert_int_equal(own->lid, lids[host]);
            assert_int_equal(own->logical, up ? VB_PORT_ACTIVE : VB_PORT_DOWN);
            assert_int_equal(own->changes[VB_CHANGE_ACTIVE], own->changes[VB_CHANGE_INACTIVE] + up);
            if (up) {
                const uint32_t master = vb_port_with_lid(rig.fabric, 0, own->sm_lid);
                assert_int_not_equal(rig_distance(&rig, port, master), VB_NONE);
                assert_true(vb_port_state(rig.fabric, master)->capabilities & IBV_PORT_SM);
            }
        }
        rig_stop(&rig);
    }
}

static void count_copy(void *context, VB_UNUSED uint32_t port, uint32_t receiver)
{
    if (receiver != VB_NO_ADAPTER) {
        ((uint32_t *)context)[receiver]++;
    }
}

/* `receives` is by host. */
static void check_copies(const struct rig *rig, uint32_t sender, const bool *receives)
{
    uint32_t copies[HOSTS_MAX] = {0};
    const struct vb_route_query query = {.port = rig_port(rig, sender),
                                         .dlid = VB_MULTICAST_LID_FIRST};
    vb_route_trace_multicast(rig->fabric, &query, count_copy, copies);
    for (uint32_t host = 0; host < rig->fabric->host_count; host++) {
        assert_int_equal(copies[host],
                         host != sender && receives[host] &&
                             rig_distance(rig, query.port, rig_port(rig, host)) != VB_NONE);
    }
}

static void each_receiver_in_reach_gets_one_copy_of_a_multicast(VB_UNUSED void **state)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        rig_start(&rig);
        for (int change = 0; change < 4; change++) {
            struct vb_tree_member members[HOSTS_MAX];
            bool receives[HOSTS_MAX] = {0};
            uint32_t count = 0;
            for (uint32_t host = 0; host < rig.fabric->host_count; host++) {
                if (draw(2) == 0) {
                    receives[host] = draw(4) != 0;
                    members[count++] =
                        (struct vb_tree_member){rig_port(&rig, host), receives[host]};
                }
            }
            assert_true(
                vb_manager_route_group(&rig.manager, 0, VB_MULTICAST_LID_FIRST, members, count));
            for (uint32_t i = 0; i < count; i++) {
                check_copies(&rig, vb_port_state(rig.fabric, members[i].port)->adapter, receives);
            }
            rig_random_fault(&rig);
        }
        rig_stop(&rig);
    }
}

static void ethernet_routes_and_floods_round_faults(VB_UNUSED void **state)
{
    bool everyone[HOSTS_MAX];
    memset(everyone, true, sizeof everyone);
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        rig.plan.graph.link_layer = VB_ETHERNET;
        rig_start(&rig);
        rig_random_fault(&rig);
        const uint32_t sender = (uint32_t)draw(rig.fabric->host_count);
        const uint32_t from = rig_port(&rig, sender);
        check_copies(&rig, sender, everyone);
        for (uint32_t host = 0; host < rig.fabric->host_count; host++) {
            const uint32_t to = rig_port(&rig, host);
            struct vb_route route;
            assert_int_equal(vb_port_state(rig.fabric, to)->lid, 0);
            assert_true(host == sender || vb_route_between(rig.fabric, from, to, &route) ==
                                              (rig_distance(&rig, from, to) != VB_NONE));
        }
        rig_stop(&rig);
    }
}

static void a_service_level_on_lane_15_is_dropped(VB_UNUSED void **state)
{
    struct rig rig;
    rig_preset(&rig, "pair");
    rig.plan.settings.sl_to_vl = 0xf30;
    rig_start(&rig);
    for (uint8_t level = 0; level < VB_SERVICE_LEVELS; level++) {
        const struct vb_route_query query = {.port = rig_port(&rig, 0),
                                             .dlid =
                                                 vb_port_state(rig.fabric, rig_port(&rig, 1))->lid,
                                             .sl = level};
        struct vb_route route;
        vb_route_trace(rig.fabric, &query, &route);
        assert_int_equal(route.end, level == 2 ? VB_ROUTE_NO_LANE : VB_ROUTE_DELIVERED);
    }
    rig_stop(&rig);
}

static void a_link_needs_both_ends_and_comes_up_in_init(VB_UNUSED void **state)
{
    struct rig rig;
    rig_preset(&rig, "pair");
    rig_start(&rig);
    const uint32_t ends[] = {rig_port(&rig, 0),
                             vb_fabric_port(rig.fabric, rig_port(&rig, 0))->peer};
    void (*const causes[])(struct vb_editor *, uint32_t, bool) = {
        vb_edit_disabled, vb_edit_disabled, vb_edit_unplugged, vb_edit_power};
    const uint32_t subjects[] = {ends[0], ends[1], ends[1],
                                 vb_fabric_port(rig.fabric, ends[1])->node};
    unsigned faults = 0;
    vb_edit_retrain(&rig.editor, ends[0]);
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t cause = draw(VB_COUNT(causes));
        const bool faulty = draw(4) == 0;
        faults = (faults & ~(1U << cause)) | (unsigned)faulty << cause;
        causes[cause](&rig.editor, subjects[cause],
                      causes[cause] == vb_edit_power ? !faulty : faulty);
        for (unsigned end = 0; end < VB_COUNT(ends); end++) {
            const struct vb_port_state *own = vb_port_state(rig.fabric, ends[end]);
            assert_int_equal(own->logical, faults == 0 ? VB_PORT_INIT : VB_PORT_DOWN);
            assert_int_equal(own->physical == VB_LINK_UP, faults == 0);
            assert_int_equal(own->physical == VB_LINK_DISABLED, faults >> end & 1);
        }
    }
    rig_stop(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lids_are_aligned_and_unique_whatever_the_file_asks_for),
        cmocka_unit_test(a_port_s_lids_lead_over_different_cores),
        cmocka_unit_test(every_active_port_keeps_its_lid_and_has_a_master_in_reach),
        cmocka_unit_test(each_receiver_in_reach_gets_one_copy_of_a_multicast),
        cmocka_unit_test(ethernet_routes_and_floods_round_faults),
        cmocka_unit_test(a_service_level_on_lane_15_is_dropped),
        cmocka_unit_test(a_link_needs_both_ends_and_comes_up_in_init),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
