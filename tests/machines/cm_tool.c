/* Reads connection-manager datagrams, in hexadecimal and one to a line, and prints their fields
 * under the names that tshark gives them. */
#include "wire/mad/cm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void show(const char *name, uint64_t value)
{
    printf("infiniband.cm.%s=%" PRIu64 " ", name, value);
}

static void show_request(const struct vb_cm_mad *mad)
{
    const struct vb_cm_terms *terms = &mad->message.terms;
    const struct ibv_sa_path_rec *path = &mad->message.path;
    show("req", mad->local_id);
    show("req.serviceid", mad->message.service_id);
    show("req.localcaguid", mad->guid);
    show("req.localqpn", terms->qp_num);
    show("req.responderres", terms->responder_resources);
    show("req.initdepth", terms->initiator_depth);
    show("req.transpsvctype", mad->message.served_type == IBV_QPT_UC);
    show("req.e2eflowctrl", terms->flow_control);
    show("req.startpsn", terms->first_psn);
    show("req.retrcount", terms->retry_count);
    show("req.pkey", ntohs(path->pkey));
    show("req.pppmtu", path->mtu);
    show("req.rnrretrcount", terms->rnr_retry_count);
    show("req.srq", terms->srq);
    show("req.prim_locallid", ntohs(path->slid));
    show("req.prim_remotelid", ntohs(path->dlid));
    show("req.prim_tfcclass", path->traffic_class);
    show("req.prim_hoplim", path->hop_limit);
    show("req.prim_sl", path->sl);
    show("req.prim_localacktout", path->packet_life_time + 1U);
}

static void show_reply(const struct vb_cm_mad *mad)
{
    const struct vb_cm_terms *terms = &mad->message.terms;
    show("rep", mad->local_id);
    show("rep.remotecommid", mad->remote_id);
    show("rep.localqpn", terms->qp_num);
    show("rep.startpsn", terms->first_psn);
    show("rep.respres", terms->responder_resources);
    show("rep.initdepth", terms->initiator_depth);
    show("rep.e2eflowctrl", terms->flow_control);
    show("rep.rnrretrcount", terms->rnr_retry_count);
    show("rep.srq", terms->srq);
    show("rep.localcaguid", mad->guid);
}

int main(void)
{
    char line[2 * VB_MAD_BYTES + 2];
    while (fgets(line, sizeof line, stdin) != NULL) {
        uint8_t bytes[VB_MAD_BYTES];
        struct vb_cm_mad mad;
        for (size_t i = 0; i < VB_MAD_BYTES; i++) {
            bytes[i] = (uint8_t)strtoul((char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
        }
        if (!vb_cm_mad_decode(bytes, sizeof bytes, &mad)) {
            return 1;
        }
        if (mad.message.kind == UMAD_CM_ATTR_REQ) {
            show_request(&mad);
        } else if (mad.message.kind == UMAD_CM_ATTR_REP) {
            show_reply(&mad);
        } else {
            show("rtu.localcommid", mad.local_id);
            show("rtu.remotecommid", mad.remote_id);
        }
        putchar('\n');
    }
    return 0;
}
