#include "ui/guard.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

bool vb_parse_loopback(const char *text, uint16_t usual_port, union vb_address *address)
{
    static const char loopback6[] = "[::1]";
    const bool is_v6 = strncmp(text, loopback6, strlen(loopback6)) == 0;
    const size_t length = is_v6 ? strlen(loopback6) : strcspn(text, ":");
    char name[INET_ADDRSTRLEN];
    uint32_t port = usual_port;
    if (length >= sizeof name ||
        (text[length] != '\0' &&
         (text[length] != ':' || !vb_parse_count(text + length + 1, UINT16_MAX, &port)))) {
        return false;
    }
    if (is_v6) {
        address->v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
        return true;
    }
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, strcasecmp(name, "localhost") == 0 ? "127.0.0.1" : name,
                     &address->v4.sin_addr) == 1 &&
           ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool vb_token_make(char token[VB_TOKEN_LENGTH + 1], struct vb_error *error)
{
    uint8_t bytes[VB_TOKEN_LENGTH / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes) {
        return vb_fail_errno(error, "cannot make a token");
    }
    for (size_t i = 0; i < sizeof bytes; i++) {
        snprintf(&token[2 * i], 3, "%02x", bytes[i]);
    }
    return true;
}

/* A foreign name that resolves to loopback shows in Host. Its port is free to differ from ours, for
 * a tunnel. */
const char *vb_guard_refusal(const char *host, const char *origin)
{
    static const char scheme[] = "http://";
    union vb_address address;
    if (host == NULL || !vb_parse_loopback(host, 0, &address)) {
        return "the Host header must be localhost or a loopback address";
    }
    if (origin != NULL && (strncmp(origin, scheme, strlen(scheme)) != 0 ||
                           strcasecmp(origin + strlen(scheme), host) != 0)) {
        return "requests from another origin are refused";
    }
    return NULL;
}

bool vb_guard_has_token(const char *authorization, const char *token)
{
    static const char scheme[] = "Bearer ";
    if (authorization == NULL || strlen(authorization) != strlen(scheme) + VB_TOKEN_LENGTH ||
        strncasecmp(authorization, scheme, strlen(scheme)) != 0) {
        return false;
    }
    /* The time that this takes tells nothing of where they differ. */
    volatile unsigned difference = 0;
    for (size_t i = 0; i < VB_TOKEN_LENGTH; i++) {
        difference |= authorization[strlen(scheme) + i] ^ token[i];
    }
    return difference == 0;
}
