/* The nodes' subnet management agents, as a manager sees them. Runs on the first host of `pair`,
 * with no manager; each test goes on from the state that the last one left. */
#include "support.h"

enum {
    OWN_LID = 5,
    SWITCH_LID = 9,
    KEY = 0x5eed,
    INIT = 2,
    ARMED,
    ACTIVE,
};

static const uint8_t here[] = {0};
static const uint8_t the_switch[] = {1, 0};
static const uint8_t neighbour[] = {1, 2, 0};

static struct message message;
static uint8_t *const data = message.bytes + VB_SMP_DATA;

static uint16_t get(const uint8_t *path, uint16_t attribute, uint32_t modifier)
{
    begin_directed(&message, UMAD_METHOD_GET, attribute, path);
    vb_field_set(message.bytes, VB_MAD_MODIFIER, modifier);
    return ask(&message);
}

/* Reads an attribute, and makes the message a Set of the same values. */
static void prepare_set(const uint8_t *path, uint16_t attribute, uint32_t modifier)
{
    uint8_t values[VB_SMP_DATA_BYTES];
    assert_int_equal(get(path, attribute, modifier), 0);
    memcpy(values, data, sizeof values);
    begin_directed(&message, UMAD_METHOD_SET, attribute, path);
    vb_field_set(message.bytes, VB_MAD_MODIFIER, modifier);
    memcpy(data, values, sizeof values);
    if (attribute == UMAD_SM_ATTR_PORT_INFO) {
        vb_field_set(data, VB_PORT_INFO_STATE, 0);
        vb_field_set(data, VB_PORT_INFO_PHYSICAL_STATE, 0);
    }
}

static uint16_t set_port(const uint8_t *path, uint32_t number, unsigned field, uint64_t value)
{
    prepare_set(path, UMAD_SM_ATTR_PORT_INFO, number);
    vb_field_set(data, field, value);
    return ask(&message);
}

static void port_info_is_the_same_with_bit_31_set(void **state VB_UNUSED)
{
    uint8_t plain[VB_SMP_DATA_BYTES];
    assert_int_equal(get(the_switch, UMAD_SM_ATTR_PORT_INFO, 2), 0);
    memcpy(plain, data, sizeof plain);
    assert_int_equal(get(the_switch, UMAD_SM_ATTR_PORT_INFO, 1U << 31 | 2), 0);
    assert_memory_equal(data, plain, sizeof plain);
    assert_int_equal(vb_field_get(data, VB_PORT_INFO_STATE), INIT);
}

static void wrong_requests_get_their_status(void **state VB_UNUSED)
{
    assert_int_equal(get(the_switch, UMAD_SM_ATTR_PORT_INFO, 200), UMAD_STATUS_INVALID_ATTR_VALUE);
    assert_int_equal(get(here, UMAD_SM_ATTR_SWITCH_INFO, 0), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    assert_int_equal(get(here, UMAD_SM_ATTR_SM_INFO, 0), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    assert_int_equal(set_port(here, 1, VB_PORT_INFO_LID, 0xc000), UMAD_STATUS_INVALID_ATTR_VALUE);
}

static void a_directed_route_needs_cables_and_switches(void **state VB_UNUSED)
{
    begin_directed(&message, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, (uint8_t[]){1, 7, 0});
    assert_true(goes_unanswered(&message));
    begin_directed(&message, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, (uint8_t[]){1, 2, 1, 0});
    assert_true(goes_unanswered(&message));
    assert_int_equal(get(neighbour, UMAD_SM_ATTR_NODE_DESC, 0), 0);
    assert_string_equal(data, "node2 mlx5_0");
}

static void a_port_goes_active_by_way_of_armed(void **state VB_UNUSED)
{
    assert_int_equal(set_port(here, 1, VB_PORT_INFO_STATE, ACTIVE), UMAD_STATUS_INVALID_ATTR_VALUE);
    assert_int_equal(set_port(here, 1, VB_PORT_INFO_STATE, ARMED), 0);
    assert_int_equal(set_port(here, 1, VB_PORT_INFO_STATE, ACTIVE), 0);
    assert_int_equal(own_port()->state, ACTIVE);
}

static void a_lid_is_reached_once_the_table_has_it(void **state VB_UNUSED)
{
    assert_int_equal(set_port(here, 1, VB_PORT_INFO_LID, OWN_LID), 0);
    assert_int_equal(set_port(the_switch, 0, VB_PORT_INFO_LID, SWITCH_LID), 0);
    prepare_set(the_switch, UMAD_SM_ATTR_LINEAR_FT, 0);
    data[OWN_LID] = 1;
    data[SWITCH_LID] = 0;
    assert_int_equal(ask(&message), 0);
    begin(&message, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO,
          SWITCH_LID);
    assert_true(goes_unanswered(&message));

    prepare_set(the_switch, UMAD_SM_ATTR_SWITCH_INFO, 0);
    vb_field_set(data, VB_SWITCH_INFO_LINEAR_TOP, SWITCH_LID);
    assert_int_equal(ask(&message), 0);
    begin(&message, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO,
          SWITCH_LID);
    assert_int_equal(ask(&message), 0);
}

static void a_link_change_is_trapped_until_repressed(void **state VB_UNUSED)
{
    const struct endpoint manager =
        open_with((struct umad_reg_attr){.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                                         .mgmt_class_version = 1,
                                         .method_mask = {1 << UMAD_METHOD_TRAP}});
    assert_int_equal(set_port(the_switch, 0, VB_PORT_INFO_SM_LID, OWN_LID), 0);
    assert_int_equal(set_port(the_switch, 2, VB_PORT_INFO_STATE, 1), 0);
    for (int copy = 0; copy < 2; copy++) {
        receive_message(manager, &message);
        assert_int_equal(vb_field_get(data, VB_NOTICE_TRAP), UMAD_SM_LINK_STATE_CHANGED_TRAP);
        assert_int_equal(vb_field_get(data, VB_NOTICE_SWITCH_LID), SWITCH_LID);
    }
    vb_mad_turn_round(message.bytes, 0);
    send_message(manager, &message, 0);
    assert_int_equal(get(the_switch, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
    assert_true(vb_field_get(data, VB_SWITCH_INFO_STATE_CHANGED));
    umad_close_port(manager.port);
}

static void a_key_keeps_other_managers_out(void **state VB_UNUSED)
{
    assert_int_equal(set_port(neighbour, 1, VB_PORT_INFO_KEY, KEY), 0);
    prepare_set(neighbour, UMAD_SM_ATTR_PORT_INFO, 1);
    assert_true(goes_unanswered(&message));
    prepare_set(neighbour, UMAD_SM_ATTR_PORT_INFO, 1);
    assert_int_equal(vb_field_get(data, VB_PORT_INFO_KEY_VIOLATIONS), 1);
    vb_field_set(message.bytes, VB_SMP_KEY, KEY);
    vb_field_set(data, VB_PORT_INFO_KEY_PROTECTION, 2);
    assert_int_equal(ask(&message), 0);
    begin_directed(&message, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, neighbour);
    assert_true(goes_unanswered(&message));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(port_info_is_the_same_with_bit_31_set),
        cmocka_unit_test(wrong_requests_get_their_status),
        cmocka_unit_test(a_directed_route_needs_cables_and_switches),
        cmocka_unit_test(a_port_goes_active_by_way_of_armed),
        cmocka_unit_test(a_lid_is_reached_once_the_table_has_it),
        cmocka_unit_test(a_link_change_is_trapped_until_repressed),
        cmocka_unit_test(a_key_keeps_other_managers_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
