/* Finding a device, and what it says about itself. */
#include "fixture/traffic.h"

#include <endian.h>

static void device_is_listed_with_its_name_and_guid(void)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);
    assert_int_equal(count, 1);
    assert_null(list[1]);
    assert_string_equal(ibv_get_device_name(list[0]), "mlx5_0");
    assert_int_equal(list[0]->node_type, IBV_NODE_CA);
    assert_int_equal(list[0]->transport_type, IBV_TRANSPORT_IB);
    assert_int_equal(ibv_get_device_guid(list[0]), device_attr().orig_attr.node_guid);
    ibv_free_device_list(list);
    assert_string_equal(ibv_get_device_name(device()->device), "mlx5_0");
}

static void plain_and_extended_queries_agree(void)
{
    const struct ibv_device_attr extended = device_attr().orig_attr;
    struct ibv_device_attr plain;
    assert_int_equal(ibv_query_device(device(), &plain), 0);
    assert_string_equal(plain.fw_ver, extended.fw_ver);
    assert_int_equal(plain.vendor_id, 0x02c9);
    assert_int_equal(plain.vendor_part_id, extended.vendor_part_id);
    assert_int_equal(plain.max_qp, extended.max_qp);
    assert_int_equal(plain.device_cap_flags, extended.device_cap_flags);
    assert_int_equal(plain.phys_port_cnt, 1);
}

static void what_works_is_advertised(void)
{
    const struct ibv_device_attr_ex attr = device_attr();
    const unsigned flags = IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
                           IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_RC_RNR_NAK_GEN;
    const unsigned paging = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
                            IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    assert_int_equal(attr.orig_attr.device_cap_flags & flags, flags);
    assert_int_equal(attr.orig_attr.atomic_cap, IBV_ATOMIC_HCA);
    assert_true(attr.odp_caps.general_caps & IBV_ODP_SUPPORT);
    assert_true(attr.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT);
    assert_int_equal(attr.odp_caps.per_transport_caps.rc_odp_caps & paging, paging);
    assert_true(attr.orig_attr.max_mcast_grp > 0);
    assert_true(attr.max_dm_size > 0);
    assert_true(attr.hca_core_clock > 0);
    assert_true(attr.completion_timestamp_mask != 0);
}

static void port_is_active(void)
{
    const struct ibv_port_attr port = port_attr();
    assert_int_equal(port.state, IBV_PORT_ACTIVE);
    assert_int_equal(port.max_mtu, IBV_MTU_4096);
    assert_in_range(port.active_mtu, IBV_MTU_1024, port.max_mtu);
    assert_true(port.max_msg_sz >= 1024 * MIB);
    assert_int_equal(port.lid == 0, on_ethernet());
}

static void hosts_have_different_addresses(void)
{
    const struct end *end = new_pair((struct shape){0});
    const struct ibv_ah_attr *one = &end->path_here;
    const struct ibv_ah_attr *other = &end->peer->path_here;
    assert_memory_not_equal(&one->grh.dgid, &other->grh.dgid, sizeof one->grh.dgid);
    assert_true(on_ethernet() || one->dlid != other->dlid);
}

static void gid_queries_agree(void)
{
    struct ibv_gid_entry table[16];
    const ssize_t count = ibv_query_gid_table(device(), table, COUNT(table), 0);
    assert_in_range(count, 1, COUNT(table));
    for (const struct ibv_gid_entry *listed = table; listed < table + count; listed++) {
        struct ibv_gid_entry entry;
        union ibv_gid gid;
        assert_int_equal(ibv_query_gid_ex(device(), PORT, listed->gid_index, &entry, 0), 0);
        assert_int_equal(ibv_query_gid(device(), PORT, listed->gid_index, &gid), 0);
        assert_memory_equal(&entry, listed, sizeof entry);
        assert_memory_equal(&gid, &listed->gid, sizeof gid);
        assert_int_equal(entry.gid_type == IBV_GID_TYPE_IB, !on_ethernet());
    }
    assert_int_equal(be64toh(table[0].gid.global.subnet_prefix), 0xfe80000000000000);
    assert_true(ibv_query_gid_table(device(), table, count - 1, 0) < 0);
}

static void unused_gid_entry_is_empty(void)
{
    const int last = port_attr().gid_tbl_len - 1;
    struct ibv_gid_entry entry;
    union ibv_gid gid;
    assert_int_equal(ibv_query_gid_ex(device(), PORT, last, &entry, 0), ENODATA);
    assert_int_equal(ibv_query_gid(device(), PORT, last, &gid), 0);
    expect_bytes(&gid, sizeof gid, 0);
}

static void default_partition_is_first(void)
{
    __be16 pkey = 0;
    assert_int_equal(ibv_query_pkey(device(), PORT, 0, &pkey), 0);
    assert_int_equal(pkey, 0xffff);
    assert_int_equal(ibv_get_pkey_index(device(), PORT, pkey), 0);
    assert_int_equal(ibv_get_pkey_index(device(), PORT, htobe16(0x8123)), -1);
}

static void queries_beyond_the_tables_fail(void)
{
    struct ibv_port_attr port = port_attr();
    struct ibv_gid_entry entry;
    __be16 pkey = 0;
    assert_int_equal(ibv_query_gid(device(), PORT, port.gid_tbl_len, &entry.gid), -1);
    assert_int_equal(ibv_query_gid(device(), PORT + 1, 0, &entry.gid), -1);
    assert_int_equal(ibv_query_gid_ex(device(), PORT, port.gid_tbl_len, &entry, 0), EINVAL);
    assert_int_equal(ibv_query_pkey(device(), PORT, port.pkey_tbl_len, &pkey), -1);
    assert_int_equal(ibv_query_pkey(device(), PORT + 1, 0, &pkey), -1);
    assert_int_equal(ibv_query_port(device(), 0, &port), EINVAL);
    assert_int_equal(ibv_query_port(device(), PORT + 1, &port), EINVAL);
}

static void rates_convert_both_ways(void)
{
    assert_int_equal(ibv_rate_to_mult(IBV_RATE_5_GBPS), 2);
    assert_int_equal(mult_to_ibv_rate(2), IBV_RATE_5_GBPS);
    assert_int_equal(ibv_rate_to_mbps(IBV_RATE_5_GBPS), 5000);
    assert_int_equal(mbps_to_ibv_rate(5000), IBV_RATE_5_GBPS);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(device_is_listed_with_its_name_and_guid)},
        {TEST(plain_and_extended_queries_agree)},
        {TEST(what_works_is_advertised)},
        {TEST(port_is_active)},
        {TEST(hosts_have_different_addresses)},
        {TEST(gid_queries_agree)},
        {TEST(unused_gid_entry_is_empty)},
        {TEST(default_partition_is_first)},
        {TEST(queries_beyond_the_tables_fail)},
        {TEST(rates_convert_both_ways)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
