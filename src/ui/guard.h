/* Who may use the server. It listens on loopback, but any page in the user's browser can send
 * requests there, and so can the machine's other users. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>

#define VB_TOKEN_LENGTH 32

union vb_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* `localhost`, 127.x.x.x or `[::1]`, and then perhaps `:PORT`. It resolves no name. */
bool vb_parse_loopback(const char *text, uint16_t usual_port, union vb_address *address);

bool vb_token_make(char token[VB_TOKEN_LENGTH + 1], struct vb_error *error);

/* These take a request's headers, NULL where one is absent. The first gives why the request is
 * refused, or NULL. */
const char *vb_guard_refusal(const char *host, const char *origin);
bool vb_guard_has_token(const char *authorization, const char *token);
