#include "support.h"

const umad_port_t *own_port(void)
{
    static umad_port_t port;
    umad_release_port(&port);
    assert_int_equal(umad_get_port(NULL, 0, &port), 0);
    return &port;
}

struct endpoint open_with(struct umad_reg_attr registration)
{
    struct endpoint endpoint = {.port = umad_open_port(NULL, 0)};
    assert_true(endpoint.port >= 0);
    assert_int_equal(umad_register2(endpoint.port, &registration, &endpoint.agent), 0);
    return endpoint;
}

struct endpoint open_asker(uint8_t class)
{
    return open_with((struct umad_reg_attr){.mgmt_class = class,
                                            .mgmt_class_version = 1,
                                            .oui = UMAD_OPENIB_OUI,
                                            .rmpp_version = vb_class_has_rmpp(class)});
}

void begin(struct message *message, uint8_t class, uint8_t method, uint16_t attribute, uint16_t lid)
{
    static uint32_t transaction;
    memset(message->header, 0, sizeof message->header);
    vb_mad_begin(message->bytes, class, method, attribute);
    vb_field_set(message->bytes, VB_MAD_TRANSACTION, ++transaction);
    if (vb_class_has_vendor(class)) {
        vb_field_set(message->bytes, VB_MAD_VENDOR, UMAD_OPENIB_OUI);
    }
    umad_set_addr(message, lid, !vb_class_is_subnet(class), 0, (int)UMAD_QKEY);
    message->length = VB_MAD_BYTES;
}

void begin_directed(struct message *message, uint8_t method, uint16_t attribute,
                    const uint8_t *path)
{
    const size_t hops = strlen((const char *)path);
    begin(message, UMAD_CLASS_SUBN_DIRECTED_ROUTE, method, attribute, VB_PERMISSIVE_LID);
    vb_field_set(message->bytes, VB_SMP_SOURCE_LID, VB_PERMISSIVE_LID);
    vb_field_set(message->bytes, VB_SMP_DESTINATION_LID, VB_PERMISSIVE_LID);
    vb_field_set(message->bytes, VB_MAD_HOP_COUNT, hops);
    memcpy(message->bytes + VB_SMP_OUTWARD_PATH + 1, path, hops);
}

void send_message(struct endpoint from, struct message *message, int timeout_ms)
{
    assert_int_equal(umad_send(from.port, (int)from.agent, message, message->length, timeout_ms, 0),
                     0);
}

void receive_message(struct endpoint at, struct message *message)
{
    message->length = MESSAGE_MAX;
    assert_int_equal(umad_recv(at.port, message, &message->length, PATIENCE_MS), at.agent);
}

static int exchange(struct message *message, int timeout_ms)
{
    const struct endpoint asker = open_asker(vb_field_get(message->bytes, VB_MAD_CLASS));
    send_message(asker, message, timeout_ms);
    receive_message(asker, message);
    umad_close_port(asker.port);
    return umad_status(message);
}

uint16_t ask(struct message *message)
{
    assert_int_equal(exchange(message, PATIENCE_MS), 0);
    return vb_field_get(message->bytes, VB_MAD_STATUS);
}

bool goes_unanswered(struct message *message)
{
    return exchange(message, 1) == ETIMEDOUT;
}
