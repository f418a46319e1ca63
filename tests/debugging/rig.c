#include "rig.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not %s (%s)\n", file, line, condition, strerror(errno));
    _exit(3);
}

struct ibv_qp *make_qp(const struct rig *rig, struct ibv_cq *send_cq)
{
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = send_cq,
        .recv_cq = rig->receive_cq,
        .cap = {DEPTH, DEPTH, 1, 1, 64},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = rig->pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(rig->context, &attr);
    MUST(qp != NULL);
    return qp;
}

void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
    struct ibv_port_attr port;
    MUST(ibv_query_port(qp->context, 1, &port) == 0);
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = ALL_ACCESS,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer,
        .ah_attr = {.dlid = port.lid, .port_num = 1},
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = 1,
        .timeout = 18,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };
    MUST(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    attr.qp_state = IBV_QPS_RTR;
    MUST(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
    attr.qp_state = IBV_QPS_RTS;
    MUST(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

static struct ibv_mr *make_area(struct ibv_pd *pd)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, calloc(1, AREA_BYTES), AREA_BYTES, ALL_ACCESS);
    MUST(mr != NULL);
    return mr;
}

static void drop_area(struct ibv_mr *mr)
{
    void *bytes = mr->addr;
    ibv_dereg_mr(mr);
    free(bytes);
}

void rig_open(struct rig *rig)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    MUST(devices != NULL && (rig->context = ibv_open_device(devices[0])) != NULL);
    ibv_free_device_list(devices);
    MUST((rig->pd = ibv_alloc_pd(rig->context)) != NULL);
    struct ibv_cq_init_attr_ex attr = {.cqe = 4 * DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS};
    MUST((rig->send_cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(rig->context, &attr))) != NULL);
    MUST((rig->receive_cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(rig->context, &attr))) != NULL);
    rig->source = make_area(rig->pd);
    rig->target = make_area(rig->pd);
    for (int i = 0; i < LINKS; i++) {
        rig->senders[i] = make_qp(rig, rig->send_cq);
        rig->receivers[i] = make_qp(rig, rig->send_cq);
        connect_qp(rig->senders[i], rig->receivers[i]->qp_num);
        connect_qp(rig->receivers[i], rig->senders[i]->qp_num);
    }
}

void rig_empty(struct rig *rig)
{
    for (int i = 0; i < LINKS; i++) {
        ibv_destroy_qp(rig->senders[i]);
        ibv_destroy_qp(rig->receivers[i]);
    }
    drop_area(rig->source);
    drop_area(rig->target);
    ibv_destroy_cq(rig->send_cq);
    ibv_destroy_cq(rig->receive_cq);
    ibv_dealloc_pd(rig->pd);
}

void rig_close(struct rig *rig)
{
    rig_empty(rig);
    MUST(ibv_close_device(rig->context) == 0);
}

struct ibv_send_wr *a_send(struct request *request, const struct ibv_mr *from, uint32_t length)
{
    request->sge = (struct ibv_sge){(uint64_t)from->addr, length, from->lkey};
    request->send = (struct ibv_send_wr){.sg_list = &request->sge,
                                         .num_sge = 1,
                                         .opcode = IBV_WR_SEND,
                                         .send_flags = IBV_SEND_SIGNALED};
    return &request->send;
}

struct ibv_send_wr *a_write(struct request *request, const struct ibv_mr *from, uint32_t length,
                            const struct ibv_mr *to)
{
    a_send(request, from, length)->opcode = IBV_WR_RDMA_WRITE;
    request->send.wr.rdma.remote_addr = (uint64_t)to->addr;
    request->send.wr.rdma.rkey = to->rkey;
    return &request->send;
}

struct ibv_recv_wr *a_receive(struct request *request, const struct ibv_mr *to, uint32_t length)
{
    request->sge = (struct ibv_sge){(uint64_t)to->addr, length, to->lkey};
    request->receive = (struct ibv_recv_wr){.sg_list = &request->sge, .num_sge = 1};
    return &request->receive;
}

struct ibv_wc await(struct ibv_cq *cq)
{
    struct ibv_wc wc;
    int count = 0;
    while (count == 0) {
        count = ibv_poll_cq(cq, 1, &wc);
    }
    MUST(count == 1);
    return wc;
}

struct partner fork_partner(void)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    const int pid = fork();
    MUST(pid >= 0);
    close(ends[pid != 0]);
    return (struct partner){pid, ends[pid == 0]};
}

void swap(struct partner partner, void *bytes, size_t size)
{
    MUST(write(partner.socket, bytes, size) == (ssize_t)size);
    MUST(read(partner.socket, bytes, size) == (ssize_t)size);
}

void meet(struct partner partner)
{
    swap(partner, &(char){0}, 1);
}

struct ibv_qp *link_up(struct partner partner, const struct rig *rig)
{
    struct ibv_qp *qp = make_qp(rig, rig->send_cq);
    uint32_t number = qp->qp_num;
    swap(partner, &number, sizeof number);
    connect_qp(qp, number);
    meet(partner);
    return qp;
}

void part(struct partner partner)
{
    int status = 0;
    if (partner.pid == 0) {
        exit(0);
    }
    MUST(waitpid(partner.pid, &status, 0) == partner.pid && status == 0);
}

int run_scenario(const struct scenario *scenarios, const char *name)
{
    for (; scenarios->name != NULL; scenarios++) {
        if (name != NULL && strcmp(name, scenarios->name) == 0) {
            scenarios->run();
            return 0;
        }
    }
    fprintf(stderr, "no such scenario\n");
    return 2;
}
