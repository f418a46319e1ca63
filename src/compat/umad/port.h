/* The ports that this process has open. A port's id is its socket. */
#pragma once

#include "base/list.h"
#include "live/fabric/mailbox.h"

#include <pthread.h>

struct vb_umad_port {
    struct vb_list link;
    unsigned users; /* The list, and each call under way. */
    int socket;
    struct vb_mail_link mail;
    pthread_mutex_t receiving;
    pthread_mutex_t sending; /* Also guards these two, which have a bit for each agent. */
    uint32_t registered;
    uint32_t whole_messages;
};

/* NULL, with errno EBADF, for an id that is not open. */
struct vb_umad_port *vb_umad_port_hold(int id);
void vb_umad_port_release(struct vb_umad_port *port);

/* Sending takes `sending`, and holds off cancellation, from the first of these to the second. */
int vb_umad_begin_sending(struct vb_umad_port *port);
void vb_umad_end_sending(struct vb_umad_port *port, int cancel_state);

/* Waits for room. NULL if the daemon has gone. */
struct vb_letter *vb_umad_blank_letter(struct vb_umad_port *port);
/* False if the daemon has gone. */
bool vb_umad_post(struct vb_umad_port *port);
bool vb_umad_daemon_has_gone(const struct vb_umad_port *port, int wait_ms);
