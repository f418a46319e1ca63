#include "live/fabric/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Only a stopped daemon takes this long; a sweep of the largest subnet takes seconds. */
enum {
    REPLY_TIMEOUT_MS = 30000
};

union descriptor_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static void close_keeping_errno(int descriptor)
{
    const int cause = errno;
    close(descriptor);
    errno = cause;
}

const char *vb_socket_table(enum vb_socket_kind kind)
{
    static const char *const tables[VB_SOCKET_KINDS] = {"/proc/net/tcp", "/proc/net/udp",
                                                        "/proc/net/tcp6", "/proc/net/udp6"};
    return tables[kind];
}

uint64_t vb_network_namespace(void)
{
    struct stat status;
    return stat("/proc/thread-self/ns/net", &status) == 0 ? status.st_ino : 0;
}

static int open_socket(const char *folder, const char *name, bool listening)
{
    /* A socket's path has room for 107 bytes, so the folder is named through a descriptor. */
    const int anchor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (anchor < 0) {
        return -1;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", anchor, name);
    const struct sockaddr *generic = (const struct sockaddr *)&address;

    int opened = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (opened >= 0) {
        const bool ready =
            listening ? bind(opened, generic, sizeof address) == 0 && listen(opened, SOMAXCONN) == 0
                      : TEMP_FAILURE_RETRY(connect(opened, generic, sizeof address)) == 0;
        if (!ready) {
            close_keeping_errno(opened);
            opened = -1;
        }
    }
    close_keeping_errno(anchor);
    return opened;
}

int vb_socket_listen(const char *folder, const char *name)
{
    return open_socket(folder, name, true);
}

int vb_socket_connect(const char *folder, const char *name)
{
    return open_socket(folder, name, false);
}

bool vb_packet_send(int socket, const void *packet, size_t size, int descriptor)
{
    struct iovec body = {.iov_base = (void *)packet, .iov_len = size};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    union descriptor_message extra = {.space = {0}};
    if (descriptor >= 0) {
        extra.header.cmsg_level = SOL_SOCKET;
        extra.header.cmsg_type = SCM_RIGHTS;
        extra.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        memcpy(CMSG_DATA(&extra.header), &descriptor, sizeof descriptor);
        message.msg_control = &extra;
        message.msg_controllen = sizeof extra;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool vb_packet_receive(int socket, void *packet, size_t size, int *descriptor)
{
    struct iovec body = {.iov_base = packet, .iov_len = size};
    union descriptor_message extra = {.space = {0}};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (descriptor != NULL) {
        *descriptor = -1;
        message.msg_control = &extra;
        message.msg_controllen = CMSG_LEN(sizeof *descriptor);
    }

    const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (length < 0) {
        return false;
    }
    int received = -1;
    if (message.msg_controllen > 0 && extra.header.cmsg_type == SCM_RIGHTS) {
        memcpy(&received, CMSG_DATA(&extra.header), sizeof received);
    }
    if ((size_t)length != size || (message.msg_flags & MSG_TRUNC) != 0) {
        if (received >= 0) {
            close(received);
        }
        errno = length == 0 ? ECONNRESET : EPROTO;
        return false;
    }
    if (descriptor != NULL) {
        *descriptor = received;
    }
    return true;
}

bool vb_control_exchange(int socket, struct vb_request request, struct vb_reply *reply,
                         int *descriptor)
{
    if (!vb_packet_send(socket, &request, sizeof request, descriptor ? *descriptor : -1)) {
        return false;
    }
    struct pollfd waiting = {.fd = socket, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&waiting, 1, REPLY_TIMEOUT_MS)) == 0) {
        errno = ETIMEDOUT;
        return false;
    }
    if (!vb_packet_receive(socket, reply, sizeof *reply, descriptor)) {
        return false;
    }
    if (reply->error != 0) {
        errno = reply->error;
    }
    return reply->error == 0;
}

bool vb_control_ask(const char *folder, struct vb_request request, struct vb_reply *reply,
                    int *descriptor)
{
    const int socket = vb_socket_connect(folder, VB_CONTROL_SOCKET);
    if (socket < 0) {
        return false;
    }
    const bool answered = vb_control_exchange(socket, request, reply, descriptor);
    close_keeping_errno(socket);
    return answered;
}
