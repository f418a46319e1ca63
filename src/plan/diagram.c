/* The hosts are the middle row, with the compute tiers above them and the north-south ones below.
 * Names hold nothing that needs an escape. */
#include "plan/sheets.h"

#include <stdlib.h>

enum {
    TIERS_SHOWN = 4,
    HOST_ROW = TIERS_SHOWN,
    ROWS = 2 * TIERS_SHOWN + 1,
    ROW_BOXES = 16,
    WIDTH = 1640,
    MARGIN = 130,
    ROW_PITCH = 150,
    BOX_HEIGHT = 46,
    BOX_WIDTH = 88,
    SEVERAL_RAILS = VB_RAILS_MAX,
};

struct box {
    const char *first;
    const char *last;
    uint32_t count;
    uint8_t rail;
    uint8_t edges[ROW_BOXES]; /* To the boxes of the next row outward: a rail plus one, or 0. */
};

struct row {
    struct box boxes[ROW_BOXES];
    uint32_t members;
    uint32_t placed;
    uint32_t y;
};

struct diagram {
    const struct vb_graph *graph;
    const struct vb_tiers *tiers;
    struct row rows[ROWS];
    uint8_t *box_of;                        /* By node. */
    uint8_t downward[ROW_BOXES][ROW_BOXES]; /* The hosts' second set of edges. */
};

/* Okabe and Ito's colours, which most colour-blind people can tell apart; then grey. */
static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
                                      "#d55e00", "#b8a900", "#332288", "#8a94a0"};

static uint32_t row_of(const struct diagram *diagram, uint32_t node)
{
    const uint32_t tier = (uint32_t)vb_min(diagram->tiers->of[node], TIERS_SHOWN);
    return diagram->tiers->compute[diagram->graph->nodes[node].subnet] ? HOST_ROW - tier
                                                                       : HOST_ROW + tier;
}

static uint32_t box_size(const struct row *row)
{
    return (uint32_t)vb_max(1, (row->members + ROW_BOXES - 1) / ROW_BOXES);
}

static uint32_t box_count(const struct row *row)
{
    return (row->members + box_size(row) - 1) / box_size(row);
}

static uint8_t place(struct row *row, const char *name)
{
    const uint32_t index = row->placed++ / box_size(row);
    struct box *box = &row->boxes[index];
    box->first = box->count++ == 0 ? name : box->first;
    box->last = name;
    return (uint8_t)index;
}

static void place_all(struct diagram *diagram)
{
    const struct vb_graph *graph = diagram->graph;
    diagram->rows[HOST_ROW].members = graph->host_count;
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        diagram->rows[row_of(diagram, node)].members += diagram->tiers->of[node] != 0;
    }
    for (const struct vb_graph_host *host = graph->hosts; host < graph->hosts + graph->host_count;
         host++) {
        const uint8_t box = place(&diagram->rows[HOST_ROW], host->name);
        for (uint32_t i = 0; i < host->node_count; i++) {
            diagram->box_of[host->first_node + i] = box;
        }
    }
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (diagram->tiers->of[node] != 0) {
            diagram->box_of[node] =
                place(&diagram->rows[row_of(diagram, node)], graph->nodes[node].name);
        }
    }
}

/* A mark is a rail plus one, and 0 until there is one. */
static void mark(uint8_t *marked, uint8_t rail)
{
    const uint8_t own = (uint8_t)(vb_min(rail, SEVERAL_RAILS) + 1);
    *marked = *marked == 0 || *marked == own ? own : SEVERAL_RAILS + 1;
}

static void join(struct diagram *diagram, uint32_t inner, uint32_t outer)
{
    const uint8_t rail = diagram->graph->nodes[inner].rail;
    const uint32_t row = row_of(diagram, outer);
    const uint8_t from = diagram->box_of[inner];
    const uint8_t to = diagram->box_of[outer];
    mark(row == HOST_ROW + 1 ? &diagram->downward[from][to]
                             : &diagram->rows[row_of(diagram, inner)].boxes[from].edges[to],
         rail);
    if (rail != VB_NO_RAIL) {
        mark(&diagram->rows[row].boxes[to].rail, rail);
    }
}

static const char *colour_of(uint8_t marked)
{
    return colours[marked == 0 ? SEVERAL_RAILS : marked - 1];
}

static uint32_t x_of(const struct row *row, uint32_t box)
{
    return MARGIN +
           (WIDTH - MARGIN - 10) * (2 * box + 1) / (2 * (uint32_t)vb_max(1, box_count(row)));
}

static void draw_edges(FILE *out, const struct diagram *diagram, uint32_t inner, uint32_t outer)
{
    const struct row *from = &diagram->rows[inner];
    const struct row *to = &diagram->rows[outer];
    for (uint32_t pair = 0; pair < ROW_BOXES * ROW_BOXES; pair++) {
        const uint32_t near = pair / ROW_BOXES;
        const uint32_t far = pair % ROW_BOXES;
        const uint8_t marked =
            outer == HOST_ROW + 1 ? diagram->downward[near][far] : from->boxes[near].edges[far];
        if (marked != 0) {
            fprintf(out, "<path d='M%u %uL%u %u' stroke='%s' opacity='.55'/>\n", x_of(from, near),
                    from->y + (outer > inner ? BOX_HEIGHT : 0), x_of(to, far),
                    to->y + (outer > inner ? 0 : BOX_HEIGHT), colour_of(marked));
        }
    }
}

static void draw_row(FILE *out, const struct row *row, uint32_t index)
{
    static const char *const titles[ROWS] = {"super spine",   "core",         "spine",
                                             "leaf",          "host",         "storage leaf",
                                             "storage spine", "storage core", "storage super"};
    fprintf(out,
            "<text x='10' y='%u' text-anchor='start' font-size='13' font-weight='bold'>%u × "
            "%s</text>\n",
            row->y + 28, row->members, titles[index]);
    for (uint32_t i = 0; i < box_count(row); i++) {
        const struct box *box = &row->boxes[i];
        const uint32_t x = x_of(row, i);
        fprintf(out,
                "<rect x='%u' y='%u' width='%d' height='%d' rx='5' fill='#f6f8fa' stroke='%s' "
                "stroke-width='2'/>\n",
                x - BOX_WIDTH / 2, row->y, BOX_WIDTH, BOX_HEIGHT, colour_of(box->rail));
        fprintf(out, "<text x='%u' y='%u'>%s</text>\n", x, row->y + (box->count > 1 ? 15 : 26),
                box->first);
        if (box->count > 1) {
            fprintf(out, "<text x='%u' y='%u'>to</text><text x='%u' y='%u'>%s</text>\n", x,
                    row->y + 27, x, row->y + 39, box->last);
        } else if (box->rail != 0 && box->rail <= SEVERAL_RAILS) {
            fprintf(out, "<text x='%u' y='%u'>rail %d</text>\n", x, row->y + 39, box->rail - 1);
        }
    }
}

static void draw(FILE *out, struct diagram *diagram)
{
    uint32_t y = 20;
    for (uint32_t row = 0; row < ROWS; row++) {
        diagram->rows[row].y = y;
        y += diagram->rows[row].members > 0 ? ROW_PITCH : 0;
    }
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %u' font-family='sans-serif' "
            "font-size='10' "
            "text-anchor='middle'>\n<!-- Generated by Verbena " VB_VERSION
            " -->\n<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, y - ROW_PITCH + BOX_HEIGHT + 20);
    for (uint32_t tier = 0; tier < TIERS_SHOWN; tier++) {
        draw_edges(out, diagram, HOST_ROW - tier, HOST_ROW - tier - 1);
        draw_edges(out, diagram, HOST_ROW + tier, HOST_ROW + tier + 1);
    }
    for (uint32_t row = 0; row < ROWS; row++) {
        if (diagram->rows[row].members > 0) {
            draw_row(out, &diagram->rows[row], row);
        }
    }
    fputs("</svg>\n", out);
}

bool vb_write_diagram(FILE *out, const struct vb_graph *graph, const struct vb_tiers *tiers,
                      struct vb_error *error)
{
    struct diagram diagram = {
        .graph = graph, .tiers = tiers, .box_of = calloc(graph->node_count, 1)};
    if (diagram.box_of == NULL) {
        return vb_fail_errno(error, "cannot hold the diagram");
    }
    place_all(&diagram);
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const uint32_t node = graph->ports[port].node;
        if (vb_tier_beyond(tiers, graph, port) == tiers->of[node] + 1) {
            join(&diagram, node, vb_node_beyond(graph, port));
        }
    }
    draw(out, &diagram);
    free(diagram.box_of);
    return true;
}
