#include "ui/routes.h"

#include "ui/answers.h"
#include "ui/page.h"

#include <string.h>

/* Takes over the document, which is NULL after an error. */
static bool send_json(const struct vb_call *call, json_t *document)
{
    if (document == NULL) {
        return false;
    }
    json_dumpf(document, call->body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(document);
    return true;
}

static bool get_page(const struct vb_call *call, struct vb_error *error)
{
    const struct vb_page page = {.kind = "live",
                                 .result = vb_summary_json(&call->snapshot),
                                 .graphs = {&call->snapshot.graph}};
    const bool printed = vb_page_print(call->body, &page, error);
    json_decref(page.result);
    return printed;
}

static bool get_metrics(const struct vb_call *call, struct vb_error *error)
{
    return vb_metrics_print(call->body, &call->snapshot) ||
           vb_fail_errno(error, "cannot hold the metrics");
}

static bool get_frame(const struct vb_call *call, VB_UNUSED struct vb_error *error)
{
    return send_json(call, vb_frame_json(&call->snapshot));
}

static bool get_port(const struct vb_call *call, struct vb_error *error)
{
    return send_json(call, vb_port_json(&call->snapshot, call->arguments[0], error));
}

static bool get_host(const struct vb_call *call, struct vb_error *error)
{
    return send_json(call, vb_host_json(&call->snapshot, call->arguments[0], error));
}

static bool get_path(const struct vb_call *call, struct vb_error *error)
{
    return send_json(call,
                     vb_path_json(&call->snapshot, call->arguments[0], call->arguments[1], error));
}

static bool change_link(const struct vb_call *call, enum vb_fault_kind kind, struct vb_error *error)
{
    const struct vb_graph *graph = &call->snapshot.graph;
    struct vb_request request = {.kind = VB_REQUEST_FAULT, .fault.kind = kind};
    struct vb_reply reply;
    if (!vb_graph_find_port(graph, call->arguments[0], &request.fault.target, error)) {
        return false;
    }
    if (graph->ports[request.fault.target].peer == VB_NONE) {
        return vb_fail_usage(error, "%s has no cable", call->arguments[0]);
    }
    return vb_control_ask(call->folder, request, &reply, NULL)
               ? get_port(call, error)
               : vb_fail_errno(error, "the fabric's daemon did not take the request");
}

static bool post_link_down(const struct vb_call *call, struct vb_error *error)
{
    return change_link(call, VB_FAULT_LINK_DOWN, error);
}

static bool post_link_up(const struct vb_call *call, struct vb_error *error)
{
    return change_link(call, VB_FAULT_LINK_UP, error);
}

static const struct vb_http_route routes[] = {
    {"/", false, {NULL}, "text/html; charset=utf-8", get_page},
    {"/metrics", false, {NULL}, "text/plain; version=0.0.4; charset=utf-8", get_metrics},
    {"/api/frame", false, {NULL}, VB_JSON_TYPE, get_frame},
    {"/api/port", false, {"name"}, VB_JSON_TYPE, get_port},
    {"/api/host", false, {"name"}, VB_JSON_TYPE, get_host},
    {"/api/path", false, {"from", "to"}, VB_JSON_TYPE, get_path},
    {"/api/link/down", true, {"port"}, VB_JSON_TYPE, post_link_down},
    {"/api/link/up", true, {"port"}, VB_JSON_TYPE, post_link_up},
};

const struct vb_http_route *vb_http_route_find(const char *path)
{
    for (size_t i = 0; i < VB_COUNT(routes); i++) {
        if (strcmp(path, routes[i].path) == 0) {
            return &routes[i];
        }
    }
    return NULL;
}
