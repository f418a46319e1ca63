#include "compat/host/net/netlink_packet.h"

#include "base/compiler.h"

#include <errno.h>
#include <string.h>

bool vb_netlink_read(const struct vb_netlink_packet *question, size_t body_size, uint16_t type,
                     void *value, size_t size)
{
    struct nlattr attribute;
    const size_t whole = sizeof attribute + size;
    for (size_t at = NLMSG_SPACE(body_size); at + whole <= question->length;
         at += NLMSG_ALIGN(vb_max(attribute.nla_len, sizeof attribute))) {
        memcpy(&attribute, question->bytes + at, sizeof attribute);
        if (attribute.nla_type == type && attribute.nla_len == whole) {
            memcpy(value, question->bytes + at + sizeof attribute, size);
            return true;
        }
    }
    return false;
}

static void append(struct vb_netlink_writer *writer, const void *data, size_t size)
{
    struct vb_netlink_packet *answer = writer->answer;
    const size_t padded = NLMSG_ALIGN(size);
    writer->overflowed |= padded > sizeof answer->bytes - answer->length;
    if (writer->overflowed || size == 0) {
        return;
    }
    memcpy(memset(answer->bytes + answer->length, 0, padded), data, size);
    answer->length += padded;
    ((struct nlmsghdr *)(answer->bytes + writer->message))->nlmsg_len =
        answer->length - writer->message;
}

void vb_netlink_begin(struct vb_netlink_writer *writer, uint16_t type, const void *body,
                      size_t size)
{
    const uint16_t data_flags = vb_netlink_is_dump(writer->question) ? NLM_F_MULTI : 0;
    const struct nlmsghdr header = {
        .nlmsg_type = type,
        .nlmsg_flags = type == NLMSG_ERROR ? NLM_F_CAPPED : data_flags,
        .nlmsg_seq = vb_netlink_header(writer->question)->nlmsg_seq,
        .nlmsg_pid = writer->port,
    };
    writer->message = writer->answer->length;
    append(writer, &header, sizeof header);
    append(writer, body, size);
}

void vb_netlink_add(struct vb_netlink_writer *writer, uint16_t type, const void *value, size_t size)
{
    const struct nlattr attribute = {.nla_len = sizeof attribute + size, .nla_type = type};
    append(writer, &attribute, sizeof attribute);
    append(writer, value, size);
}

void vb_netlink_add_number(struct vb_netlink_writer *writer, uint16_t type, uint32_t value)
{
    vb_netlink_add(writer, type, &value, sizeof value);
}

void vb_netlink_add_text(struct vb_netlink_writer *writer, uint16_t type, const char *text)
{
    vb_netlink_add(writer, type, text, strlen(text) + 1);
}

static void acknowledge(struct vb_netlink_writer *writer, int error)
{
    const struct nlmsgerr body = {.error = -error, .msg = *vb_netlink_header(writer->question)};
    vb_netlink_begin(writer, NLMSG_ERROR, &body, sizeof body);
}

void vb_netlink_finish(struct vb_netlink_writer *writer, int error)
{
    if (vb_netlink_is_dump(writer->question)) {
        vb_netlink_begin(writer, NLMSG_DONE, &(int){0}, sizeof(int));
    } else if ((vb_netlink_header(writer->question)->nlmsg_flags & NLM_F_ACK) != 0) {
        acknowledge(writer, 0);
    }
    if (error != 0 || writer->overflowed) {
        writer->answer->length = 0;
        writer->overflowed = false;
        acknowledge(writer, error != 0 ? error : EMSGSIZE);
    }
}
