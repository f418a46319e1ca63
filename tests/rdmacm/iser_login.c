/* Connects to a host's iSER portal and opens a discovery session's login, in place of the kernel's
 * initiator. RFC 7145, section 9.2; RFC 7143, sections 11.12 and 11.13. */
#include "support.h"

#include <stdio.h>

enum {
    ISER_PORT = 3260,
    ISER_CONTROL = 0x10,
    IMMEDIATE_LOGIN_REQUEST = 0x43,
    LOGIN_RESPONSE = 0x23,
    STATUS_CLASS_AT = 36,
};

struct pdu {
    uint8_t iser[28];
    uint8_t iscsi[48];
    char text[8192];
};

int main(int argc, char **argv)
{
    static const char keys[] = "InitiatorName=iqn.2026-01.example:test\0SessionType=Discovery";
    static struct pdu pdus[2];
    struct pdu *request = &pdus[0];
    struct pdu *response = &pdus[1];
    request->iser[0] = ISER_CONTROL;
    request->iscsi[0] = IMMEDIATE_LOGIN_REQUEST;
    request->iscsi[7] = sizeof keys;
    memcpy(request->text, keys, sizeof keys);

    assert_int_equal(argc, 2);
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    resolve(id, address_of(argv[1], ISER_PORT));
    add_queue_pair(id);
    struct ibv_mr *region = rdma_reg_msgs(id, pdus, sizeof pdus);
    assert_int_equal(rdma_post_recv(id, NULL, response, sizeof *response, region), 0);
    assert_int_equal(rdma_connect(id, NULL), 0);
    expect_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);

    const size_t length = offsetof(struct pdu, text) + (sizeof keys + 3) / 4 * 4;
    assert_int_equal(rdma_post_send(id, NULL, request, length, region, 0), 0);
    assert_int_equal(await_completion(id->recv_cq).status, IBV_WC_SUCCESS);
    assert_int_equal(response->iscsi[0], LOGIN_RESPONSE);
    printf("login response, status class %u\n", response->iscsi[STATUS_CLASS_AT]);
    return 0;
}
