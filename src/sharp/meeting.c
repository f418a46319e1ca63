#include "sharp/meeting.h"

#include "live/fabric/control.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PREFIX "sharp-"
#define MOMENT_MS 1

struct invitation {
    uint32_t version;
    uint32_t size;
};

struct address {
    char name[sizeof PREFIX + VB_SHARP_MAX_NAME];
    char path[PATH_MAX];
};

static struct address address_of(const struct vb_meeting *meeting)
{
    struct address address;
    snprintf(address.name, sizeof address.name, PREFIX "%s", meeting->name);
    vb_path_join(address.path, meeting->folder, address.name);
    return address;
}

/* Removes the sockets of those who were killed while they waited. */
static void sweep(const char *folder)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0) {
            continue;
        }
        const int probe = vb_socket_connect(folder, entry->d_name);
        if (probe >= 0) {
            close(probe);
        } else if (errno == ECONNREFUSED) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    closedir(listing);
}

int vb_meeting_open(struct vb_meeting *meeting)
{
    const struct address address = address_of(meeting);
    sweep(meeting->folder);
    meeting->socket = vb_socket_listen(meeting->folder, address.name);
    if (meeting->socket >= 0) {
        return 0;
    }
    return errno == EADDRINUSE
               ? vb_refuse(EEXIST, "another rank 0 is gathering a group named %s", meeting->name)
               : vb_refuse(errno, "cannot listen in %s: %s", meeting->folder, strerror(errno));
}

int vb_meeting_serve(struct vb_meeting *meeting, int file)
{
    if (poll(&(struct pollfd){.fd = meeting->socket, .events = POLLIN}, 1, MOMENT_MS) > 0) {
        const int guest = accept4(meeting->socket, NULL, NULL, SOCK_CLOEXEC);
        if (guest < 0) {
            return vb_refuse(errno, "cannot admit a member: %s", strerror(errno));
        }
        const struct invitation invitation = {VB_BOARD_VERSION, meeting->size};
        vb_packet_send(guest, &invitation, sizeof invitation, file);
        close(guest);
        return 0;
    }
    /* Another's sweep may have come between our bind and our listen, or the fabric has ended. */
    const struct address address = address_of(meeting);
    if (access(address.path, F_OK) != 0) {
        close(meeting->socket);
        return vb_meeting_open(meeting);
    }
    return 0;
}

void vb_meeting_close(struct vb_meeting *meeting)
{
    if (meeting->socket >= 0) {
        const struct address address = address_of(meeting);
        unlink(address.path);
        close(meeting->socket);
        meeting->socket = -1;
    }
}

/* Gives EINPROGRESS until rank 0 has answered. `socket` is -1 or a connection to it. */
static int ask(const struct vb_meeting *meeting, int *socket, int *file)
{
    const struct address address = address_of(meeting);
    if (*socket < 0 && (*socket = vb_socket_connect(meeting->folder, address.name)) < 0 &&
        ((errno != ENOENT && errno != ECONNREFUSED) || access(meeting->folder, F_OK) != 0)) {
        return vb_refuse(errno, "cannot call in %s: %s", meeting->folder, strerror(errno));
    }
    struct invitation invitation;
    if (poll(&(struct pollfd){.fd = *socket, .events = POLLIN}, 1, MOMENT_MS) <= 0) {
        return EINPROGRESS;
    }
    if (!vb_packet_receive(*socket, &invitation, sizeof invitation, file)) {
        return vb_refuse(ECONNRESET, "rank 0 has died or given up");
    }
    if (invitation.version != VB_BOARD_VERSION) {
        return vb_refuse(EPROTO, "rank 0 uses another version of libverbena-sharp");
    }
    return invitation.size == meeting->size
               ? 0
               : vb_refuse(EINVAL, "rank 0 gave the group %u members, and not %u", invitation.size,
                           meeting->size);
}

int vb_meeting_attend(const struct vb_meeting *meeting, uint64_t timeout_ns, int *file)
{
    const uint64_t start_ns = vb_now_ns();
    int socket = -1;
    int result = 0;
    while ((result = ask(meeting, &socket, file)) == EINPROGRESS) {
        if (vb_now_ns() - start_ns >= timeout_ns) {
            result = vb_refuse(ETIMEDOUT, "rank 0 of %s has not answered in time", meeting->name);
            break;
        }
    }
    if (socket >= 0) {
        close(socket);
    }
    return result;
}
