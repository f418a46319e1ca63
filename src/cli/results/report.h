/* What `verbena status` shows of a running fabric. */
#pragma once

#include "daemon/credit_loop.h"
#include "live/fabric/control.h"
#include "live/fabric/health.h"

#include <arpa/inet.h>
#include <jansson.h>

struct vb_report {
    const struct vb_fabric *fabric;
    struct vb_graph graph;
    struct vb_usage usage;
    struct vb_port_counters *counters; /* By adapter. */
    bool loops_checked;
    struct vb_credit_loop credit_loop;
};

/* Whether or not it succeeds, the report is to be freed. */
bool vb_report_gather(struct vb_report *report, const char *folder, const struct vb_fabric *fabric,
                      struct vb_error *error);
void vb_report_free(struct vb_report *report);

json_t *vb_report_json(const struct vb_report *report);

const char *vb_report_address(uint32_t ipv4, char text[INET_ADDRSTRLEN]);
