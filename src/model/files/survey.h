/* What a tool saw of a real fabric: nodes and cables in any order, with no hosts and no models.
 * Its texts point into the source. */
#pragma once

#include "model/design/builder.h"
#include "model/files/source.h"

/* A GUID, a LID or a device id of 0 is not known. */
struct vb_seen_node {
    const char *id;
    const char *description;
    uint64_t guid;
    uint64_t system_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    uint16_t lid; /* A switch's. */
    uint8_t lmc;
    uint8_t kind; /* enum vb_node_kind */
    uint8_t port_count;
    bool enhanced_port0;
    uint32_t line;
};

/* One end of a cable. The other may have an entry too. */
struct vb_seen_port {
    uint32_t node;
    const char *peer_id;
    uint8_t number;
    uint8_t peer_number;
    struct vb_link_rate rate; /* What it ran at; no lanes if that is not known. */
    struct vb_link_rate most; /* What it may run at. */
    uint16_t lid;
    uint8_t lmc;
    uint64_t guid;
    uint32_t line;
};

struct vb_survey {
    struct vb_seen_node *nodes;
    struct vb_seen_port *ports;
    uint32_t node_count;
    uint32_t port_count;
};

/* Builds the twin: finds hosts and names in the descriptions, and models from ids and speeds. */
bool vb_build_twin(struct vb_builder *builder, const struct vb_survey *survey,
                   struct vb_source *source);
