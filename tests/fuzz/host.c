/* A program's netlink questions, which a host's view answers in the kernel's place. */
#include "fuzz.h"

#include "../model/support.h"
#include "compat/host/net/nldev.h"
#include "compat/host/net/rtnetlink.h"
#include "daemon/bring_up.h"

#include <linux/rtnetlink.h>
#include <rdma/rdma_netlink.h>

static struct vb_view view;

static void add_question(uint16_t type, uint16_t flags, const uint32_t *words, size_t size)
{
    struct {
        struct nlmsghdr header;
        uint32_t words[8];
    } question = {.header = {NLMSG_LENGTH(size), type, NLM_F_REQUEST | flags, 0, 0}};
    memcpy(question.words, words, size);
    add_sample(&question, question.header.nlmsg_len);
}

static void start_netlink(void)
{
    struct vb_fabric_plan plan = {.name = "fuzz", .graph = fabric_named("dgx-h100:1")};
    struct vb_error error;
    view.fabric = vb_bring_up(&plan, 77, &(int){0}, &error);
    view.host = vb_fabric_host(view.fabric, 0);
    vb_graph_free(&plan.graph);

    const uint32_t link[] = {0, VB_NET_DEVICE_INDEX, 0, 0};
    const uint32_t route[] = {AF_INET, 0, 0, RTA_DST << 16 | RTA_LENGTH(4), view.host->ipv4};
    const uint32_t port[] = {RDMA_NLDEV_ATTR_DEV_INDEX << 16 | RTA_LENGTH(4), 1,
                             RDMA_NLDEV_ATTR_PORT_INDEX << 16 | RTA_LENGTH(4), 1};
    add_question(RTM_GETLINK, NLM_F_ACK, link, sizeof link);
    add_question(RTM_GETADDR, NLM_F_DUMP, link, 8);
    add_question(RTM_GETROUTE, 0, route, sizeof route);
    add_question(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET), NLM_F_DUMP, port, 0);
    add_question(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET), 0, port, sizeof port);
}

static bool take_question(const uint8_t *bytes, size_t length)
{
    struct vb_netlink_packet question = {.length = vb_min(length, VB_NETLINK_PACKET_MAX)};
    struct vb_netlink_packet answer = {0};
    struct vb_netlink_writer asked = {.question = &question, .answer = &answer};
    memcpy(question.bytes, bytes, question.length);
    if (vb_rtnetlink_is_ours(&view, &question)) {
        vb_rtnetlink_answer(&view, &asked);
    } else if (vb_nldev_is_ours(&question)) {
        vb_nldev_answer(&view, &asked);
    } else {
        return false;
    }
    size_t left = answer.length;
    assert_in_range(left, NLMSG_HDRLEN, VB_NETLINK_PACKET_MAX);
    for (struct nlmsghdr *message = (struct nlmsghdr *)answer.bytes; NLMSG_OK(message, left);) {
        message = NLMSG_NEXT(message, left);
    }
    assert_int_equal(left, 0);
    return true;
}

const struct target host_targets[] = {
    {"netlink", start_netlink, take_question, .cost = 1},
    {0},
};
