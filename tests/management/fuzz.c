/* Seeded random datagrams for the agents of a fabric that exists to be spoilt: `mad-fuzz [ROUNDS]`.
 * Each request must come back once, answered or timed out. */
#include "support.h"

#include <stdlib.h>

enum {
    BATCH = 500,
    LIDS = 12,
};

static int rounds = ROUNDS;
static struct message message;

#define ONE_OF(...) ((const uint32_t[]){__VA_ARGS__})[draw(VB_COUNT(((uint32_t[]){__VA_ARGS__})))]

/* Mostly zeros and small numbers, or few requests would get past the first check. */
static void scatter(size_t from, size_t to)
{
    for (uint64_t left = ONE_OF(0, 1, 3, 10, 200); left > 0; left--) {
        message.bytes[from + draw(to - from)] = ONE_OF(draw(6), draw(256), 0xff);
    }
}

static void draw_subnet_request(bool sets)
{
    const uint8_t path[] = {draw(8) != 0, draw(6), draw(6), draw(6), 0};
    const uint8_t method = sets ? ONE_OF(1, 2, 2, 5, 7) : UMAD_METHOD_GET;
    const uint16_t attribute = ONE_OF(0x10 + draw(12), 0x15, 0x20, 0x33, 0xff90);
    if (draw(2)) {
        begin_directed(&message, method, attribute, path);
    } else {
        begin(&message, UMAD_CLASS_SUBN_LID_ROUTED, method, attribute, draw(LIDS));
    }
    vb_field_set(message.bytes, VB_MAD_MODIFIER,
                 ONE_OF(draw(6), draw(1024), draw(5) << 16 | draw(6), draw(UINT32_MAX)));
    scatter(VB_SMP_DATA, VB_SMP_OUTWARD_PATH);
}

static void draw_counter_request(void)
{
    begin(&message, UMAD_CLASS_PERF_MGMT, 1 + draw(2), ONE_OF(1, 0x12, 0x15, 0x16, 0x1d),
          draw(LIDS));
    message.bytes[65] = ONE_OF(draw(6), 0xff);
    scatter(64, VB_MAD_BYTES);
}

static void draw_query(const umad_port_t *port)
{
    const uint16_t attribute =
        ONE_OF(0x11 + draw(8), 0x20, 0x30 + draw(9), 0x31, 0x35, 0x38, 0xf3, 1);
    const __be64 gid[] = {port->gid_prefix, port->port_guid};
    uint8_t *record = message.bytes + VB_SA_HEADER_BYTES;
    begin(&message, UMAD_CLASS_SUBN_ADM, ONE_OF(1, 2, 0x12, 0x15), attribute, port->sm_lid);
    vb_field_set(message.bytes, VB_SA_MASK, ONE_OF(0, draw(64), 0x130c7, draw(UINT32_MAX)));
    memcpy(record + ONE_OF(8, 16, 16, 24), gid, sizeof gid);
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC) {
        record[0] = ONE_OF(0, 0xff, 0xff);
        record[1] = draw(3);
        vb_field_set(record, VB_MEMBER_PKEY, 0xffff);
        vb_field_set(record, VB_MEMBER_STATE, draw(16));
    }
    scatter(VB_MAD_RMPP_BYTES, VB_SA_HEADER_BYTES + 64);
    if (draw(8) == 0) {
        vb_field_set(message.bytes, VB_MAD_TRANSACTION, draw(3));
        vb_rmpp_stamp(message.bytes, ONE_OF(VB_SA_HEADER_BYTES, VB_MAD_BYTES, 1000));
        vb_field_set(message.bytes, VB_RMPP_SEGMENT, draw(3));
        scatter(VB_MAD_COMMON_BYTES, VB_MAD_RMPP_BYTES);
    }
}

/* A key or a disabled port would shut out all that follows. */
static void keep_doors_open(void)
{
    uint8_t *data = message.bytes + VB_SMP_DATA;
    if (vb_field_get(message.bytes, VB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_PORT_INFO) {
        vb_field_set(data, VB_PORT_INFO_KEY, 0);
        vb_field_set(data, VB_PORT_INFO_PHYSICAL_STATE, ONE_OF(0, 0, 0, 1, 2, 9));
    }
}

/* Gives how many were answered with success. */
static int run_batch(const struct endpoint askers[2], bool sets)
{
    const umad_port_t *port = own_port();
    for (int i = 0; i < BATCH; i++) {
        const uint64_t kind = draw(5);
        if (kind < 2) {
            draw_subnet_request(sets);
        } else if (kind == 2) {
            draw_counter_request();
        } else {
            draw_query(port);
        }
        if (sets && draw(8) == 0) {
            scatter(0, VB_MAD_BYTES);
            umad_set_pkey(&message, ONE_OF(0, draw(300)));
            umad_get_mad_addr(&message)->grh_present = draw(2);
        }
        keep_doors_open();
        /* What the second agent hears is not counted: it is told of each segment. */
        send_message(askers[0], &message, 1);
        send_message(askers[1], &message, (int)draw(2));
    }
    int successes = 0;
    for (int i = 0; i < BATCH; i++) {
        message.length = MESSAGE_MAX;
        const int result = umad_recv(askers[0].port, &message, &message.length, PATIENCE_MS);
        if (result == -ENOSPC) {
            void *large = malloc(umad_size() + message.length);
            assert_int_equal(umad_recv(askers[0].port, large, &message.length, 0), 0);
            free(large);
        }
        assert_true(result == 0 || result == -ENOSPC);
        successes += umad_status(&message) == 0 && vb_field_get(message.bytes, VB_MAD_STATUS) == 0;
    }
    while (umad_recv(askers[1].port, &message, &(int){MESSAGE_MAX}, 0) >= 0) {
    }
    return successes;
}

static int run(bool sets)
{
    const struct endpoint askers[] = {open_asker(UMAD_CLASS_SUBN_ADM), open_asker(0)};
    int successes = 0;
    for (int done = 0; done < rounds; done += BATCH) {
        successes += run_batch(askers, sets);
    }
    umad_close_port(askers[0].port);
    umad_close_port(askers[1].port);
    return successes;
}

static void queries_leave_the_subnet_as_it_was(void **state VB_UNUSED)
{
    const umad_port_t before = *own_port();
    assert_in_range(run(false), rounds / 10, rounds);
    assert_int_equal(own_port()->base_lid, before.base_lid);
    assert_int_equal(own_port()->state, before.state);
}

static void the_agents_outlive_any_change(void **state VB_UNUSED)
{
    assert_in_range(run(true), rounds / 100, rounds);
    begin(&message, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_true(goes_unanswered(&message));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_leave_the_subnet_as_it_was),
        cmocka_unit_test(the_agents_outlive_any_change),
    };
    rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : rounds;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
