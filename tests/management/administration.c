/* What saquery cannot ask of subnet administration. It runs under the built-in manager and under
 * OpenSM, which must answer alike. */
#include "support.h"

enum {
    NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
    TOO_MANY = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
    INCOMPLETE = UMAD_SA_STATUS_INSUF_COMPS << 8,
    QKEY = 0x1234,
    TO_JOIN = 1 << VB_MEMBER_BY_GROUP_GID | 1 << VB_MEMBER_BY_PORT_GID | 1 << VB_MEMBER_BY_STATE,
    TO_CREATE = TO_JOIN | VB_MEMBER_TO_CREATE,
};

static const uint8_t group_gid[VB_GID_BYTES] = {0xff, 0x12, [15] = 0x42};
static struct message message;
static uint8_t *const record = message.bytes + VB_SA_HEADER_BYTES;

static void begin_query(uint8_t method, uint16_t attribute, uint64_t mask)
{
    begin(&message, UMAD_CLASS_SUBN_ADM, method, attribute, own_port()->sm_lid);
    vb_field_set(message.bytes, VB_SA_MASK, mask);
}

static void put_own_gid(size_t offset)
{
    const __be64 gid[] = {own_port()->gid_prefix, own_port()->port_guid};
    memcpy(record + offset, gid, sizeof gid);
}

static void begin_member(uint8_t method, uint64_t mask, uint8_t join_state)
{
    begin_query(method, UMAD_SA_ATTR_MCMEMBER_REC, mask);
    memcpy(record, group_gid, sizeof group_gid);
    put_own_gid(VB_MEMBER_PORT_GID);
    vb_field_set(record, VB_MEMBER_QKEY, QKEY);
    vb_field_set(record, VB_MEMBER_PKEY, 0xffff);
    vb_field_set(record, VB_MEMBER_STATE, join_state);
}

static uint16_t ask_member(uint8_t method, uint64_t mask, uint8_t join_state)
{
    begin_member(method, mask, join_state);
    return ask(&message);
}

static void a_get_needs_exactly_one_record(void **state VB_UNUSED)
{
    begin_query(UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, 0);
    assert_int_equal(ask(&message), TOO_MANY);
    begin_query(UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, 1);
    vb_field_set(record, VB_RECORD_LID, 0x7000);
    assert_int_equal(ask(&message), NO_RECORDS);
    begin_query(UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, 1);
    vb_field_set(record, VB_RECORD_LID, own_port()->base_lid);
    assert_int_equal(ask(&message), 0);
    assert_int_equal(vb_field_get(record + 4, VB_NODE_INFO_PORT_GUID),
                     be64toh(own_port()->port_guid));
}

static void a_path_keeps_to_the_limits_asked_for(void **state VB_UNUSED)
{
    const uint64_t mask =
        1 << VB_PATH_BY_SOURCE_GID | 1 << VB_PATH_BY_DESTINATION_LID | 3 << (VB_PATH_BY_MTU - 1);
    for (int selector = 0; selector <= UMAD_SA_SELECTOR_LESS_THAN; selector++) {
        begin_query(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, mask);
        put_own_gid(VB_PATH_SOURCE_GID);
        vb_field_set(record, VB_PATH_DESTINATION_LID, own_port()->base_lid);
        vb_field_set(record, VB_PATH_MTU, selector << UMAD_SA_SELECTOR_SHIFT | 5);
        assert_int_equal(ask(&message), selector == UMAD_SA_SELECTOR_LESS_THAN ? 0 : NO_RECORDS);
    }
    assert_int_equal(vb_field_get(record, VB_PATH_MTU), vb_sa_exactly(4));
}

static void only_a_full_member_with_all_values_creates_a_group(void **state VB_UNUSED)
{
    assert_int_equal(ask_member(UMAD_METHOD_SET, TO_JOIN, VB_JOIN_FULL), INCOMPLETE);
    assert_int_equal(ask_member(UMAD_METHOD_SET, TO_CREATE, VB_JOIN_NON_MEMBER), INVALID);
}

static void a_group_lasts_as_long_as_a_full_member(void **state VB_UNUSED)
{
    assert_int_equal(ask_member(UMAD_METHOD_SET, TO_CREATE, VB_JOIN_FULL), 0);
    const uint16_t lid = vb_field_get(record, VB_MEMBER_LID);
    assert_in_range(lid, 0xc001, 0xfffe);
    assert_int_equal(ask_member(UMAD_METHOD_SET, TO_JOIN, VB_JOIN_SEND_ONLY), 0);
    assert_int_equal(vb_field_get(record, VB_MEMBER_STATE), VB_JOIN_FULL | VB_JOIN_SEND_ONLY);
    assert_int_equal(vb_field_get(record, VB_MEMBER_QKEY), QKEY);

    begin_query(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, 1 << VB_PATH_BY_DESTINATION_GID);
    memcpy(record + VB_PATH_DESTINATION_GID, group_gid, sizeof group_gid);
    assert_int_equal(ask(&message), 0);
    assert_int_equal(vb_field_get(record, VB_PATH_DESTINATION_LID), lid);

    assert_int_equal(ask_member(UMAD_SA_METHOD_DELETE, TO_JOIN, VB_JOIN_FULL), 0);
    assert_int_equal(ask_member(UMAD_METHOD_GET, 1 << VB_MEMBER_BY_GROUP_GID, 0), NO_RECORDS);
}

static uint16_t ask_service(uint8_t method)
{
    begin_query(method, UMAD_SA_ATTR_SERVICE_REC,
                1 << VB_SERVICE_BY_ID | 1 << VB_SERVICE_BY_GID | 1 << VB_SERVICE_BY_PKEY);
    record[7] = 0x77;
    put_own_gid(8);
    vb_field_set(record, VB_SERVICE_PKEY, 0xffff);
    return ask(&message);
}

static void a_service_is_found_until_deleted(void **state VB_UNUSED)
{
    assert_int_equal(ask_service(UMAD_METHOD_SET), 0);
    assert_int_equal(ask_service(UMAD_METHOD_GET), 0);
    assert_int_equal(vb_field_get(record, VB_SERVICE_LEASE), UINT32_MAX);
    assert_int_equal(ask_service(UMAD_SA_METHOD_DELETE), 0);
    assert_int_equal(ask_service(UMAD_METHOD_GET), NO_RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_get_needs_exactly_one_record),
        cmocka_unit_test(a_path_keeps_to_the_limits_asked_for),
        cmocka_unit_test(only_a_full_member_with_all_values_creates_a_group),
        cmocka_unit_test(a_group_lasts_as_long_as_a_full_member),
        cmocka_unit_test(a_service_is_found_until_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
