/* Reading a netlink question, and writing its answer. */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VB_NETLINK_PACKET_MAX 4096

struct vb_netlink_packet {
    size_t length;
    _Alignas(struct nlmsghdr) char bytes[VB_NETLINK_PACKET_MAX];
};

static inline const struct nlmsghdr *vb_netlink_header(const struct vb_netlink_packet *packet)
{
    return (const struct nlmsghdr *)packet->bytes;
}

static inline bool vb_netlink_is_dump(const struct vb_netlink_packet *question)
{
    return (vb_netlink_header(question)->nlmsg_flags & NLM_F_DUMP) != 0;
}

/* Copies the attribute, if one of this type and exactly this size follows the fixed part. */
bool vb_netlink_read(const struct vb_netlink_packet *question, size_t body_size, uint16_t type,
                     void *value, size_t size);

struct vb_netlink_writer {
    const struct vb_netlink_packet *question;
    struct vb_netlink_packet *answer;
    uint32_t port;  /* The asking socket's port id. */
    size_t message; /* Where the last one starts. */
    bool overflowed;
};

/* Starts a message, with its fixed part. */
void vb_netlink_begin(struct vb_netlink_writer *writer, uint16_t type, const void *body,
                      size_t size);
void vb_netlink_add(struct vb_netlink_writer *writer, uint16_t type, const void *value,
                    size_t size);
void vb_netlink_add_number(struct vb_netlink_writer *writer, uint16_t type, uint32_t value);
void vb_netlink_add_text(struct vb_netlink_writer *writer, uint16_t type, const char *text);
/* Ends the answer as the question asks, or replaces it with `error` unless that is 0. */
void vb_netlink_finish(struct vb_netlink_writer *writer, int error);
