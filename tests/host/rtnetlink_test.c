#include "base/random.h"
#include "compat/host/net/rtnetlink.h"
#include "live/fabric/index.h"

#include <linux/rtnetlink.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    ROUNDS = 20000,
    PORT = 1234,
};

static struct vb_view one_host(void)
{
    const struct vb_fabric counts = {
        .host_count = 1, .adapter_count = 1, .node_count = 1, .port_count = 1, .subnet_count = 1};
    const uint32_t address = htonl(0x7f4d0001);
    struct vb_error error;
    int file = -1;
    struct vb_fabric *fabric = vb_fabric_create(&counts, &file, &error);
    assert_non_null(fabric);
    *vb_fabric_host(fabric, 0) = (struct vb_host){.ipv4 = address, .adapter_count = 1};
    struct vb_adapter *adapter = vb_fabric_adapter(fabric, 0);
    adapter->ipv4 = address;
    adapter->state_offset = (int32_t)((char *)vb_port_state(fabric, 0) - (char *)adapter);
    vb_index_build(fabric);
    return (struct vb_view){.fabric = fabric, .host = vb_fabric_host(fabric, 0)};
}

/* Of words that mean something, so that many questions are ours. */
static void make_question(struct vb_netlink_packet *question, const struct vb_view *view,
                          struct vb_random *random)
{
    static const uint16_t types[] = {RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE, RTM_GETNEIGH};
    static const uint16_t flags[] = {0, NLM_F_ACK, NLM_F_DUMP};
    const uint32_t words[] = {0,
                              AF_INET,
                              VB_NET_DEVICE_INDEX,
                              view->host->ipv4,
                              RTA_DST << 16 | RTA_LENGTH(4),
                              (uint32_t)vb_random_next(random)};
    question->length = NLMSG_HDRLEN + vb_random_below(random, 64);
    for (size_t at = NLMSG_HDRLEN; at < question->length; at += sizeof *words) {
        memcpy(question->bytes + at, &words[vb_random_below(random, VB_COUNT(words))],
               sizeof *words);
    }
    const struct nlmsghdr header = {
        .nlmsg_len = question->length,
        .nlmsg_type = types[vb_random_below(random, VB_COUNT(types))],
        .nlmsg_flags = NLM_F_REQUEST | flags[vb_random_below(random, VB_COUNT(flags))],
        .nlmsg_seq = (uint32_t)vb_random_next(random),
    };
    memcpy(question->bytes, &header, sizeof header);
}

/* Gives the type of the last message. */
static uint16_t check_answer(const struct nlmsghdr *asked, struct vb_netlink_packet *answer)
{
    uint16_t last = NLMSG_NOOP;
    size_t left = answer->length;
    assert_in_range(left, NLMSG_HDRLEN, VB_NETLINK_PACKET_MAX);
    for (struct nlmsghdr *message = (struct nlmsghdr *)answer->bytes; NLMSG_OK(message, left);
         message = NLMSG_NEXT(message, left)) {
        assert_int_equal(message->nlmsg_seq, asked->nlmsg_seq);
        assert_int_equal(message->nlmsg_pid, PORT);
        last = message->nlmsg_type;
    }
    assert_int_equal(left, 0);
    return last;
}

static void any_question_of_ours_gets_a_whole_answer(VB_UNUSED void **state)
{
    const struct vb_view view = one_host();
    struct vb_random random = {1};
    int single_routes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct vb_netlink_packet question;
        struct vb_netlink_packet answer = {0};
        make_question(&question, &view, &random);
        if (!vb_rtnetlink_is_ours(&view, &question)) {
            continue;
        }
        const struct nlmsghdr *asked = (const struct nlmsghdr *)question.bytes;
        struct vb_netlink_writer writer = {.question = &question, .answer = &answer, .port = PORT};
        vb_rtnetlink_answer(&view, &writer);
        const uint16_t last = check_answer(asked, &answer);
        if ((asked->nlmsg_flags & NLM_F_DUMP) != 0) {
            assert_int_equal(last, NLMSG_DONE);
        } else if ((asked->nlmsg_flags & NLM_F_ACK) != 0) {
            assert_int_equal(last, NLMSG_ERROR);
        } else {
            assert_int_equal(last, asked->nlmsg_type == RTM_GETLINK ? RTM_NEWLINK : RTM_NEWROUTE);
        }
        single_routes += last == RTM_NEWROUTE;
    }
    assert_true(single_routes > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_question_of_ours_gets_a_whole_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
