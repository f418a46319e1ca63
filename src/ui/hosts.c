/* The answer about a host: its processes, and their queue pairs and regions. It has no addresses of
 * memory and no command lines, since every user of the machine can ask. */
#include "live/fabric/index.h"
#include "ui/answers.h"
#include "ui/page.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>

#define LISTED_MAX 200

/* All are counted, and the first are listed. */
struct listing {
    json_t *items;
    uint64_t count;
};

static json_t *listing_json(struct listing listing)
{
    return json_pack("{so so}", "count", vb_count_json(listing.count), "items", listing.items);
}

static const char *name_in(const char *const *names, size_t count, size_t index)
{
    return index < count && names[index] != NULL ? names[index] : "?";
}

static json_t *peer_json(const struct vb_snapshot *snapshot, const struct vb_heading *heading)
{
    const struct vb_fabric *fabric = snapshot->fabric;
    if (heading->port >= fabric->port_count + fabric->function_count) {
        return json_null();
    }
    const uint32_t port =
        heading->is_global != 0
            ? vb_port_with_id(fabric, be64toh(heading->dgid.global.interface_id))
            : vb_port_with_lid(fabric, vb_port_state(fabric, heading->port)->subnet, heading->dlid);
    struct vb_route route;
    if (port == VB_NONE && !vb_heading_trace(fabric, heading, &route)) {
        return json_null();
    }
    return vb_port_name_json(&snapshot->graph,
                             vb_cable_port(fabric, port != VB_NONE ? port : route.port));
}

static json_t *qp_json(const struct vb_snapshot *snapshot, const struct vb_qp_record *qp)
{
    static const char *const types[] = {[IBV_QPT_RC] = "RC",
                                        [IBV_QPT_UC] = "UC",
                                        [IBV_QPT_UD] = "UD",
                                        [IBV_QPT_XRC_SEND] = "XRC",
                                        [IBV_QPT_XRC_RECV] = "XRC"};
    static const char *const states[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
    const struct vb_fabric *fabric = snapshot->fabric;
    const struct vb_heading heading = qp->headings[qp->migration & VB_PATH_IN_USE];
    const bool is_connected = qp->type != IBV_QPT_UD && qp->state >= IBV_QPS_RTR;
    return json_pack("{si ss ss ss so si so}", "number", (int)qp->number, "type",
                     name_in(types, VB_COUNT(types), qp->type), "state",
                     name_in(states, VB_COUNT(states), qp->state), "device",
                     vb_fabric_adapter(fabric, qp->adapter % fabric->adapter_count)->name, "peer",
                     is_connected ? peer_json(snapshot, &heading) : json_null(), "peer_number",
                     (int)qp->peer_qpn, "sent_bytes", vb_count_json(qp->out.counted.bytes));
}

static json_t *queue_pairs_json(const struct vb_snapshot *snapshot, uint32_t process)
{
    const struct vb_arena *arena = snapshot->arena;
    struct listing listing = {.items = json_array()};
    for (uint32_t chunk = 0; chunk < vb_min(arena->qp_chunks_used, VB_QP_CHUNKS); chunk++) {
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS && arena->qp_chunk_owners[chunk] == process;
             i++) {
            const struct vb_qp_record *qp = &arena->qps[chunk * VB_CHUNK_RECORDS + i];
            if (qp->number != 0 && qp->type != VB_TYPE_SRQ && listing.count++ < LISTED_MAX) {
                json_array_append_new(listing.items, qp_json(snapshot, qp));
            }
        }
    }
    return listing_json(listing);
}

static json_t *region_json(const struct vb_key_record *key)
{
    return json_pack("{so ss so si}", "key", vb_count_json(key->key), "kind",
                     key->kind == VB_KEY_REGION ? "region" : "window", "bytes",
                     json_real((double)key->length), "access", (int)key->access);
}

static json_t *regions_json(const struct vb_arena *arena, uint32_t process)
{
    struct listing listing = {.items = json_array()};
    for (uint32_t chunk = 0; chunk < vb_min(arena->key_chunks_used, VB_KEY_CHUNKS); chunk++) {
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS && arena->key_chunk_owners[chunk] == process;
             i++) {
            const struct vb_key_record *key = &arena->keys[chunk * VB_CHUNK_RECORDS + i];
            if (key->key != 0 && listing.count++ < LISTED_MAX) {
                json_array_append_new(listing.items, region_json(key));
            }
        }
    }
    return listing_json(listing);
}

/* Empty for a process in another namespace, where its id means something else. */
static json_t *command_json(const struct vb_process_record *record)
{
    char text[64];
    struct stat own;
    const bool is_visible =
        stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == record->pid_namespace;
    snprintf(text, sizeof text, "/proc/%d/comm", record->pid);
    FILE *file = is_visible ? fopen(text, "re") : NULL;
    if (file == NULL) {
        return json_string("");
    }
    const size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[length > 0 ? length - 1 : 0] = '\0';
    return vb_text_json(text);
}

json_t *vb_host_json(const struct vb_snapshot *snapshot, const char *name, struct vb_error *error)
{
    uint32_t index = 0;
    if (!vb_fabric_find_host(snapshot->fabric, name, &index, error)) {
        return NULL;
    }
    json_t *processes = json_array();
    for (uint32_t slot = 0; slot < snapshot->usage.process_slots; slot++) {
        const struct vb_process_record *record = vb_process_record(snapshot->arena, slot);
        const uint32_t id = record->id;
        if (id != 0 && record->host == index && vb_process_is_alive(snapshot->arena, id)) {
            json_array_append_new(processes,
                                  json_pack("{si so so so}", "pid", record->pid, "command",
                                            command_json(record), "queue_pairs",
                                            queue_pairs_json(snapshot, id), "regions",
                                            regions_json(snapshot->arena, id)));
        }
    }
    const struct vb_host *host = vb_fabric_host(snapshot->fabric, index);
    char address[INET_ADDRSTRLEN];
    return json_pack("{ss ss so}", "name", host->name, "address",
                     inet_ntop(AF_INET, &host->ipv4, address, sizeof address), "processes",
                     processes);
}
