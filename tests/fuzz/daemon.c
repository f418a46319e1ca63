/* All that a member can send to the daemon, which runs in a thread of this process. Each input has
 * a connection of its own, and the daemon must come to its end. The fabric keeps the damage. */
#include "fuzz.h"

#include "../model/support.h"

#include "daemon/folder.h"
#include "daemon/server.h"
#include "live/fabric/address.h"
#include "live/fabric/control.h"
#include "live/fabric/mailbox.h"
#include "live/fabric/services.h"
#include "wire/mad/cm.h"
#include "wire/mad/smp.h"

#include <infiniband/umad_sm.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000
};

static char folder[PATH_MAX];
static const struct vb_fabric *fabric;

static void *serve(void *started)
{
    static struct vb_fabric_plan plan = {.name = "fuzz", .settings.sl_to_vl = VB_DEFAULT_SL_TO_VL};
    struct vb_error error;
    plan.graph = fabric_named(EXAMPLES "/fabrics/tenants.yaml");
    assert_true(vb_server_start(folder, &plan, -1, &error));
    sem_post(started);
    vb_server_run();
    return NULL;
}

static void remove_folder(void)
{
    vb_folder_remove_own(folder);
}

static void start_daemon(void)
{
    static sem_t started;
    char parent[] = "/tmp/verbena-fuzz-XXXXXX";
    struct vb_error error;
    if (fabric == NULL) {
        assert_true(mkdtemp(parent) != NULL && vb_path_join(folder, parent, "fuzz"));
        assert_true(vb_folder_create(folder, &error) >= 0);
        atexit(remove_folder);
        sem_init(&started, 0, 0);
        assert_int_equal(pthread_create(&(pthread_t){0}, NULL, serve, &started), 0);
        TEMP_FAILURE_RETRY(sem_wait(&started));
        assert_non_null(fabric = vb_fabric_open(folder, &error));
    }
}

static void await(int socket, short events)
{
    assert_int_equal(TEMP_FAILURE_RETRY(poll(&(struct pollfd){socket, events, 0}, 1, PATIENCE_MS)),
                     1);
}

static void hang_up(int socket)
{
    shutdown(socket, SHUT_WR);
    await(socket, 0);
    close(socket);
}

static void start_requests(void)
{
    start_daemon();
    const uint32_t port = vb_fabric_adapter(fabric, 0)->cable_port;
    const struct vb_request requests[] = {
        {.kind = VB_REQUEST_JOIN},
        {VB_REQUEST_COUNTERS, .subject = 1},
        {.kind = VB_REQUEST_OBSERVE},
        {VB_REQUEST_SOCKET_TABLE, .subject = VB_SOCKET_UDP},
        {VB_REQUEST_CONFIGURE, .subject = port, .value = VB_INFINIBAND},
        {VB_REQUEST_RESET, .subject = vb_fabric_port(fabric, port)->node},
        {VB_REQUEST_FAULT,
         .fault = {.kind = VB_FAULT_LINK_DEGRADE, .target = port, .rate = {VB_EDR, 1}}},
        {VB_REQUEST_FAULT, .fault = {.kind = VB_FAULT_LINK_DROP, .target = port, .loss = 0.5}},
        {VB_REQUEST_FAULT, .fault = {.kind = VB_FAULT_SWITCH_UP}},
    };
    for (size_t i = 0; i < VB_COUNT(requests); i++) {
        add_sample(&requests[i], sizeof *requests);
    }
}

static void mend_fabric(int socket)
{
    struct vb_request request = {.kind = VB_REQUEST_FAULT, .fault.kind = VB_FAULT_SWITCH_UP};
    struct vb_reply reply;
    for (uint32_t *node = &request.fault.target; *node < fabric->node_count; ++*node) {
        assert_true(!vb_node_state(fabric, *node)->off ||
                    vb_control_exchange(socket, request, &reply, NULL));
    }
    request.fault = (struct vb_fault){.kind = VB_FAULT_LINK_UP};
    for (uint32_t *port = &request.fault.target; *port < fabric->port_count; ++*port) {
        const struct vb_port_state *state = vb_port_state(fabric, *port);
        if (state->unplugged || state->impairment.loss != 0) {
            vb_control_exchange(socket, request, &reply, NULL);
        }
    }
}

static bool take_requests(const uint8_t *bytes, size_t length)
{
    const int socket = vb_socket_connect(folder, VB_CONTROL_SOCKET);
    bool is_granted = false;
    for (struct vb_request request; take_record(&bytes, &length, &request, sizeof request);) {
        struct vb_reply reply = {0};
        if (request.kind != VB_REQUEST_STOP) {
            is_granted = vb_control_exchange(socket, request, &reply, NULL);
            assert_true(is_granted || reply.error != 0);
        }
    }
    mend_fabric(socket);
    hang_up(socket);
    return is_granted;
}

static void start_calls(void)
{
    start_daemon();
    struct vb_call join = {.kind = VB_CALL_JOIN, .mask = 0x130c7};
    vb_field_set(join.member, VB_MEMBER_PKEY, 0xffff);
    vb_field_set(join.member, VB_MEMBER_STATE, 1);
    const union ibv_gid gid = vb_port_gid(fabric, vb_fabric_adapter(fabric, 0)->port);
    memcpy(join.member + sizeof gid, &gid, sizeof gid);
    add_sample(&join, sizeof join);
    add_sample(&(struct vb_call){.kind = VB_CALL_OPEN}, sizeof join);
    add_sample(&(struct vb_call){.kind = VB_CALL_BE_MANAGER}, sizeof join);
}

static bool take_call(const uint8_t *bytes, size_t length)
{
    struct vb_call call;
    take_record(&bytes, &length, &call, sizeof call);
    const int socket = vb_call_agents(folder, &call, NULL);
    assert_true(socket >= 0 || call.error != 0);
    if (socket >= 0) {
        hang_up(socket);
    }
    return socket >= 0;
}

static void add_mad(uint8_t class, uint8_t method, uint16_t attribute)
{
    const struct vb_port_state *port = vb_adapter_port(vb_fabric_adapter(fabric, 0));
    const bool is_directed = class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    struct vb_letter letter = {
        .timeout_ms = 1,
        .length = VB_MAD_BYTES,
        .address = {.qpn = htonl(!vb_class_is_subnet(class)),
                    .qkey = htonl(UMAD_QKEY),
                    .lid = htons(is_directed ? VB_PERMISSIVE_LID : port->sm_lid)}};
    vb_mad_begin(letter.bytes, class, method, attribute);
    if (is_directed) {
        struct umad_smp *smp = (struct umad_smp *)letter.bytes;
        smp->dr_slid = smp->dr_dlid = VB_PERMISSIVE_LID;
        smp->hop_cnt = smp->initial_path[1] = 1;
    }
    add_sample(&letter, sizeof letter);
}

static void start_letters(void)
{
    start_daemon();
    for (uint16_t attribute = UMAD_SM_ATTR_NODE_DESC; attribute <= 0x1b; attribute++) {
        add_mad(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_METHOD_GET, attribute);
        add_mad(UMAD_CLASS_SUBN_ADM, 0x12, attribute + 1);
        add_mad(UMAD_CLASS_SUBN_ADM, 0x12, attribute + 0x20);
    }
    add_mad(UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO);
    add_mad(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, 0x12);
    add_mad(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_SET, 0x1d);
}

static void post(struct vb_letter_ring *ring, struct vb_letter letter)
{
    struct umad_smp *smp = (struct umad_smp *)letter.bytes;
    /* A management key or a disabled port would shut out all later inputs. */
    if (vb_class_is_subnet(smp->mgmt_class) && ntohs(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO) {
        vb_field_set(smp->data, VB_PORT_INFO_KEY, 0);
        vb_field_set(smp->data, VB_PORT_INFO_PHYSICAL_STATE, 0);
    }
    *vb_ring_blank(ring) = letter;
    vb_ring_post(ring);
}

static bool take_letters(const uint8_t *bytes, size_t length)
{
    struct vb_mail_link mail = {.file = -1};
    const int socket = vb_call_agents(folder, &(struct vb_call){.kind = VB_CALL_OPEN}, &mail.file);
    assert_true(socket >= 0 && vb_mail_link_open(&mail));
    struct vb_letter_ring *ring = &mail.box->to_daemon;
    struct vb_letter letter = {.kind = VB_LETTER_REGISTER};
    do {
        post(ring, letter);
    } while (ring->waiting < VB_RING_LETTERS &&
             take_record(&bytes, &length, &letter, sizeof letter));
    hang_up(socket);
    const struct vb_letter *answer = vb_ring_oldest(&mail.box->to_process);
    const bool is_answered = answer != NULL && answer->status == 0;
    vb_mail_link_close(&mail);
    return is_answered;
}

static void start_handshakes(void)
{
    start_daemon();
    struct vb_cm_message request = {
        UMAD_CM_ATTR_REQ,
        .served_type = IBV_QPT_RC,
        .service_id = RDMA_PS_TCP << 16 | 7,
        .source.any.sa_family = AF_INET,
        .destination.any.sa_family = AF_INET,
        .path = {.sgid = vb_port_gid(fabric, vb_fabric_adapter(fabric, 0)->port),
                 .dgid = vb_port_gid(fabric, vb_fabric_adapter(fabric, 0)->port),
                 .mtu = IBV_MTU_1024}};
    add_sample(&request, sizeof request);
    request.kind = UMAD_CM_ATTR_SIDR_REQ;
    request.service_id = UINT64_MAX; /* Any other lookup would be left to wait for a listener. */
    add_sample(&request, sizeof request);
}

/* The daemon makes datagrams of these, and receives them at the other end, where nobody listens. */
static bool take_handshake(const uint8_t *bytes, size_t length)
{
    const int socket = vb_socket_connect(folder, VB_CM_AGENT_SOCKET);
    struct vb_cm_message message;
    while (take_record(&bytes, &length, &message, sizeof message)) {
        send(socket, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    shutdown(socket, SHUT_WR);
    await(socket, POLLIN);
    const bool is_answered = recv(socket, &message, sizeof message, 0) == sizeof message;
    close(socket);
    return is_answered;
}

/* The subnet agents come last, since what they are told may cut the others' paths. */
const struct target daemon_targets[] = {
    {"daemon-handshakes", start_handshakes, take_handshake, .cost = 5},
    {"daemon-calls", start_calls, take_call, .cost = 5},
    {"daemon-requests", start_requests, take_requests, .cost = 5},
    {"daemon-mads", start_letters, take_letters, .cost = 3},
    {0},
};
