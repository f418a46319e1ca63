#include "ui/http.h"

#include "base/library.h"
#include "ui/page.h"
#include "ui/routes.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONNECTIONS_MAX 64U
#define IDLE_TIMEOUT_S 30U

static struct {
    __typeof__(MHD_create_response_from_buffer) *MHD_create_response_from_buffer;
    __typeof__(MHD_add_response_header) *MHD_add_response_header;
    __typeof__(MHD_queue_response) *MHD_queue_response;
    __typeof__(MHD_destroy_response) *MHD_destroy_response;
    __typeof__(MHD_lookup_connection_value) *MHD_lookup_connection_value;
    __typeof__(MHD_start_daemon) *MHD_start_daemon;
    __typeof__(MHD_stop_daemon) *MHD_stop_daemon;
} mhd;

static bool load_library(struct vb_error *error)
{
    static const struct vb_import imports[] = {
        VB_IMPORT(mhd, MHD_create_response_from_buffer),
        VB_IMPORT(mhd, MHD_add_response_header),
        VB_IMPORT(mhd, MHD_queue_response),
        VB_IMPORT(mhd, MHD_destroy_response),
        VB_IMPORT(mhd, MHD_lookup_connection_value),
        VB_IMPORT(mhd, MHD_start_daemon),
        VB_IMPORT(mhd, MHD_stop_daemon),
        {NULL, NULL},
    };
    return vb_library_load("libmicrohttpd.so.12", "libmicrohttpd12", imports, error);
}

/* Takes over the body, which is from malloc(). */
static struct MHD_Response *make_response(const char *type, char *body, size_t length)
{
    static const char *const headers[][2] = {
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "frame-ancestors 'none'"}, /* The rest is in the page. */
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
    };
    struct MHD_Response *response =
        mhd.MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_FREE);
    if (response == NULL) {
        free(body);
        return NULL;
    }
    mhd.MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < VB_COUNT(headers); i++) {
        mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }
    return response;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     struct MHD_Response *response)
{
    if (response == NULL) {
        return MHD_NO;
    }
    const enum MHD_Result queued = mhd.MHD_queue_response(connection, status, response);
    mhd.MHD_destroy_response(response);
    return queued;
}

static struct MHD_Response *make_refusal(const char *why)
{
    json_t *document = json_pack("{so}", "error", vb_text_json(why));
    char *body = json_dumps(document, 0);
    json_decref(document);
    return body != NULL ? make_response(VB_JSON_TYPE, body, strlen(body)) : NULL;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_response(connection, status, make_refusal(why));
}

/* `header` is the one that this status must come with. */
static enum MHD_Result refuse_with(struct MHD_Connection *connection, unsigned status,
                                   const char *why, const char *header, const char *value)
{
    struct MHD_Response *response = make_refusal(why);
    if (response != NULL) {
        mhd.MHD_add_response_header(response, header, value);
    }
    return send_response(connection, status, response);
}

static bool read_arguments(struct MHD_Connection *connection, const struct vb_http_route *route,
                           struct vb_call *call, struct vb_error *error)
{
    for (size_t i = 0; i < VB_COUNT(route->parameters) && route->parameters[i] != NULL; i++) {
        call->arguments[i] = mhd.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND,
                                                             route->parameters[i]);
        if (call->arguments[i] == NULL) {
            return vb_fail_usage(error, "%s needs the parameter '%s'", route->path,
                                 route->parameters[i]);
        }
    }
    return true;
}

static enum MHD_Result follow(const struct vb_http *http, struct MHD_Connection *connection,
                              const struct vb_http_route *route)
{
    struct vb_error error = {VB_EXIT_FAILED, "cannot hold the answer"};
    struct vb_call call = {.folder = http->folder};
    if (!read_arguments(connection, route, &call, &error)) {
        return refuse(connection, MHD_HTTP_BAD_REQUEST, error.message);
    }
    if (!vb_snapshot_take(&call.snapshot, http->folder, &error)) {
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, error.message);
    }
    char *body = NULL;
    size_t length = 0;
    call.body = open_memstream(&body, &length);
    bool answered = call.body != NULL && route->answer(&call, &error) && !ferror(call.body);
    answered &= call.body != NULL && fclose(call.body) == 0;
    vb_snapshot_free(&call.snapshot);
    if (answered) {
        return send_response(connection, MHD_HTTP_OK, make_response(route->type, body, length));
    }
    free(body);
    return refuse(connection,
                  error.status == VB_EXIT_USAGE ? MHD_HTTP_BAD_REQUEST
                                                : MHD_HTTP_INTERNAL_SERVER_ERROR,
                  error.message);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* It answers at the first call, when the headers are in, so no request's body is ever read. */
static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, VB_UNUSED const char *version,
                             VB_UNUSED const char *upload, VB_UNUSED size_t *upload_size,
                             VB_UNUSED void **request)
{
    const struct vb_http *http = context;
    const char *refusal =
        vb_guard_refusal(header(connection, "Host"), header(connection, "Origin"));
    if (refusal != NULL) {
        return refuse(connection, MHD_HTTP_FORBIDDEN, refusal);
    }
    const struct vb_http_route *route = vb_http_route_find(path);
    if (route == NULL) {
        return refuse(connection, MHD_HTTP_NOT_FOUND, "there is nothing at this address");
    }
    const bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    if (route->changes ? strcmp(method, "POST") != 0 : !reads) {
        return refuse_with(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                           "this address takes another method", "Allow",
                           route->changes ? "POST" : "GET, HEAD");
    }
    if (route->changes && !vb_guard_has_token(header(connection, "Authorization"), http->token)) {
        return refuse_with(connection, MHD_HTTP_UNAUTHORIZED,
                           "a change needs the token; open the address that `verbena ui` printed",
                           "WWW-Authenticate", "Bearer");
    }
    return follow(http, connection, route);
}

static void write_url(struct vb_http *http, const union vb_address *address)
{
    const bool is_v6 = address->any.sa_family == AF_INET6;
    char name[INET_ADDRSTRLEN];
    snprintf(http->url, sizeof http->url, "http://%s:%u/",
             is_v6 ? "[::1]" : inet_ntop(AF_INET, &address->v4.sin_addr, name, sizeof name),
             ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
}

/* The library could listen by itself, but would not say why that failed. */
static int open_listener(struct vb_http *http, union vb_address address, struct vb_error *error)
{
    const int on = 1;
    socklen_t size = address.any.sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    const int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool listens =
        listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener, &address.any, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, &address.any, &size) == 0;
    const int cause = errno;
    write_url(http, &address);
    if (listens) {
        return listener;
    }
    vb_fail(error, "cannot listen at %s: %s; --listen 127.0.0.1:0 picks a free port", http->url,
            strerror(cause));
    if (listener >= 0) {
        close(listener);
    }
    return -1;
}

bool vb_http_start(struct vb_http *http, const char *folder, union vb_address address,
                   struct vb_error *error)
{
    *http = (struct vb_http){.folder = folder};
    const int listener = load_library(error) && vb_token_make(http->token, error)
                             ? open_listener(http, address, error)
                             : -1;
    if (listener < 0) {
        return false;
    }
    http->daemon = mhd.MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, serve, http,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    return http->daemon != NULL || vb_fail_errno(error, "cannot start the HTTP server");
}

void vb_http_stop(struct vb_http *http)
{
    mhd.MHD_stop_daemon(http->daemon);
}
