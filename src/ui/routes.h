/* The server's addresses, and what each does. */
#pragma once

#include "ui/snapshot.h"

#include <stdio.h>

#define VB_JSON_TYPE "application/json"

struct vb_call {
    const char *folder;
    struct vb_snapshot snapshot;
    const char *arguments[2]; /* The values of the route's parameters. */
    FILE *body;
};

struct vb_http_route {
    const char *path;
    bool changes; /* Then it takes POST and the token, and otherwise GET or HEAD. */
    const char *parameters[2];
    const char *type;
    bool (*answer)(const struct vb_call *call, struct vb_error *error);
};

/* NULL when there is none. */
const struct vb_http_route *vb_http_route_find(const char *path);
