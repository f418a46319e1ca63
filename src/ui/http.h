/* The dashboard's HTTP server. It runs in one thread of its own and keeps nothing of the fabric
 * between requests, so the fabric may stop and start again under it. */
#pragma once

#include "ui/guard.h"

struct vb_http {
    const char *folder; /* The fabric's. */
    char token[VB_TOKEN_LENGTH + 1];
    char url[64];
    struct MHD_Daemon *daemon;
};

/* With port 0 it picks a free one. */
bool vb_http_start(struct vb_http *http, const char *folder, union vb_address address,
                   struct vb_error *error);
void vb_http_stop(struct vb_http *http);
