#include "live/fabric/mailbox.h"

#include "base/clock.h"
#include "live/fabric/control.h"
#include "wire/mad/rmpp.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LINGER_NS (50 * VB_NS_PER_US)
/* Giving way for longer than this has handed a whole time slice to some unrelated program. */
#define TIME_SLICE_NS VB_NS_PER_MS
#define LONGEST_ABSTENTION_NS (100 * VB_NS_PER_MS)

int vb_call_agents(const char *folder, struct vb_call *call, int *file)
{
    const int socket = vb_socket_connect(folder, VB_MAD_SOCKET);
    if (socket < 0) {
        return -1;
    }
    const bool answered = vb_packet_send(socket, call, sizeof *call, -1) &&
                          vb_packet_receive(socket, call, sizeof *call, file);
    if (answered && call->error == 0) {
        return socket;
    }
    const int cause = answered ? call->error : errno;
    close(socket);
    errno = cause;
    return -1;
}

int vb_issm_open(const char *folder, uint32_t adapter, int flags)
{
    struct vb_call call = {
        .kind = VB_CALL_BE_MANAGER, .adapter = adapter, .waits = (flags & O_NONBLOCK) == 0};
    const int socket = vb_call_agents(folder, &call, NULL);
    if (socket >= 0 && (flags & O_CLOEXEC) == 0) {
        fcntl(socket, F_SETFD, 0);
    }
    return socket;
}

int vb_call_join(const char *folder, uint32_t adapter, struct vb_join *join)
{
    struct vb_call call = {.kind = VB_CALL_JOIN,
                           .adapter = adapter,
                           .mask = VB_MEMBER_TO_CREATE | 1 << VB_MEMBER_BY_GROUP_GID |
                                   1 << VB_MEMBER_BY_STATE};
    memcpy(call.member, join->gid, sizeof join->gid);
    vb_field_set(call.member, VB_MEMBER_QKEY, join->qkey);
    vb_field_set(call.member, VB_MEMBER_PKEY, join->pkey);
    vb_field_set(call.member, VB_MEMBER_STATE,
                 join->send_only ? VB_JOIN_SEND_ONLY_FULL : VB_JOIN_FULL);
    const int socket = vb_call_agents(folder, &call, NULL);
    memcpy(join->gid, call.member, sizeof join->gid);
    join->lid = vb_field_get(call.member, VB_MEMBER_LID);
    return socket;
}

bool vb_linger(uint64_t idle_since_ns)
{
    static _Atomic uint64_t resume_ns;
    const uint64_t start_ns = vb_now_ns();
    if (start_ns - idle_since_ns > LINGER_NS || start_ns < resume_ns) {
        return false;
    }
    sched_yield();
    const uint64_t away_ns = vb_now_ns() - start_ns;
    if (away_ns > TIME_SLICE_NS) {
        /* On a busy machine a sleeper gets the processor back sooner. */
        resume_ns = start_ns + vb_min(30 * away_ns, LONGEST_ABSTENTION_NS);
    }
    return true;
}

bool vb_mail_link_open(struct vb_mail_link *link)
{
    link->box = NULL;
    if (link->file < 0) {
        /* Sealed, so that no process can make the daemon fault on it. */
        link->file = memfd_create("verbena-mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        if (link->file < 0 || ftruncate(link->file, sizeof *link->box) != 0 ||
            fcntl(link->file, F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
            return false;
        }
    }
    void *box = mmap(NULL, sizeof *link->box, PROT_READ | PROT_WRITE, MAP_SHARED, link->file, 0);
    link->box = box == MAP_FAILED ? NULL : box;
    return link->box != NULL;
}

void vb_mail_link_close(struct vb_mail_link *link)
{
    if (link->box != NULL) {
        munmap(link->box, sizeof *link->box);
    }
    if (link->file >= 0) {
        close(link->file);
    }
}

static off_t area_of(const struct vb_mail_link *link, const struct vb_letter *letter)
{
    const size_t position = ((const char *)letter - (const char *)link->box) / sizeof *letter;
    return (off_t)(position + 1) * VB_RMPP_MAX_BYTES;
}

bool vb_letter_fill(const struct vb_mail_link *link, struct vb_letter *letter,
                    const uint8_t *message, uint32_t length)
{
    letter->length = length;
    if (length <= VB_MAD_BYTES) {
        memcpy(letter->bytes, message, length);
        return true;
    }
    memcpy(letter->bytes, message, VB_MAD_BYTES);
    return length <= VB_RMPP_MAX_BYTES &&
           pwrite(link->file, message, length, area_of(link, letter)) == (ssize_t)length;
}

bool vb_letter_read(const struct vb_mail_link *link, const struct vb_letter *letter,
                    uint8_t *message, uint32_t length)
{
    if (length <= VB_MAD_BYTES) {
        memcpy(message, letter->bytes, length);
        return true;
    }
    const off_t area = area_of(link, letter);
    const bool whole = pread(link->file, message, length, area) == (ssize_t)length;
    fallocate(link->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, area, VB_RMPP_MAX_BYTES);
    return whole;
}
