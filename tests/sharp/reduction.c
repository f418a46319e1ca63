/* The reduction engine: its kernels against plain arithmetic and each other, and its trees. */
#include "model/load.h"
#include "reduction/kernels.h"
#include "unit/unit.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>

#define MOST_BYTES 1024
#define MOST_MEMBERS 24

/* Digits after the point, for the floating-point types. */
static const int digits[VB_SHARP_TYPES] = {
    [VB_SHARP_FP16] = 10, [VB_SHARP_BF16] = 7, [VB_SHARP_FP32] = 23, [VB_SHARP_FP64] = 52};

static uint64_t sign_of(enum vb_sharp_type type)
{
    return UINT64_C(1) << (8 * vb_element_bytes(type) - 1);
}

static uint64_t infinity_of(enum vb_sharp_type type)
{
    return (sign_of(type) - 1) >> digits[type] << digits[type];
}

static double decode(enum vb_sharp_type type, uint64_t bits)
{
    const uint64_t magnitude = bits & (sign_of(type) - 1);
    const uint64_t one = UINT64_C(1) << digits[type];
    const int bias = (int)(infinity_of(type) >> digits[type]) / 2;
    const int exponent = (int)(magnitude >> digits[type]);
    const double value =
        magnitude > infinity_of(type)    ? NAN
        : magnitude == infinity_of(type) ? INFINITY
        : exponent == 0                  ? ldexp((double)magnitude, 1 - bias - digits[type])
                        : ldexp((double)(magnitude % one + one), exponent - bias - digits[type]);
    return (bits & sign_of(type)) != 0 ? -value : value;
}

/* A double has more than twice the digits of any narrower type, so rounding twice does no harm. */
static double rounded(enum vb_sharp_type type, double value)
{
    if (type == VB_SHARP_FP64 || value == 0 || !isfinite(value)) {
        return value;
    }
    const double step = fmax(ldexp(1, ilogb(value) - digits[type]), decode(type, 1));
    const double nearest = nearbyint(value / step) * step;
    return fabs(nearest) > decode(type, infinity_of(type) - 1) ? value * INFINITY : nearest;
}

static void check_float(struct vb_reduction reduction, uint64_t a, uint64_t b, uint64_t result)
{
    const enum vb_sharp_type type = reduction.type;
    const double x = decode(type, a);
    const double y = decode(type, b);
    const bool is_less = x < y || (x == y && signbit(x));
    const double expected = reduction.op == VB_SHARP_SUM                ? rounded(type, x + y)
                            : isnan(x) || isnan(y)                      ? NAN
                            : is_less == (reduction.op == VB_SHARP_MIN) ? x
                                                                        : y;
    if (isnan(expected)) {
        assert_int_equal(result, infinity_of(type) | UINT64_C(1) << (digits[type] - 1));
    } else if (decode(type, result) != expected ||
               !signbit(decode(type, result)) != !signbit(expected)) {
        fail_msg("type %d, operation %d: %a and %a gave %a", type, reduction.op, x, y,
                 decode(type, result));
    }
}

static void check_integer(struct vb_reduction reduction, uint64_t a, uint64_t b, uint64_t result)
{
    const unsigned spare = 64 - 8 * vb_element_bytes(reduction.type);
    const bool is_less =
        reduction.type % 2 == 0 ? (int64_t)(a << spare) < (int64_t)(b << spare) : a < b;
    assert_int_equal(result, reduction.op == VB_SHARP_SUM                ? (a + b) << spare >> spare
                             : is_less == (reduction.op == VB_SHARP_MIN) ? a
                                                                         : b);
}

/* Any bits at all, one of the type's edges, or something close to `near`. */
static uint64_t draw_element(enum vb_sharp_type type, uint64_t near)
{
    const uint64_t edges[] = {0, infinity_of(type), UINT64_C(1) << digits[type]};
    const uint64_t kind = draw(3);
    return (draw(2) * sign_of(type)) ^ (kind == 0   ? draw(UINT64_MAX)
                                        : kind == 1 ? edges[draw(3)] + draw(3) - 1
                                                    : near + draw(UINT64_C(8) << digits[type]));
}

static uint64_t element_at(const char *at, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, at, size);
    return bits;
}

static void kernels_agree_with_arithmetic_and_each_other(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < 3600; round++) {
        const struct vb_reduction reduction = {round % VB_SHARP_TYPES,
                                               round / VB_SHARP_TYPES % VB_SHARP_OPS};
        const size_t size = vb_element_bytes(reduction.type);
        const size_t bytes = draw(MOST_BYTES / size) * size;
        char room[4][MOST_BYTES + 8] = {{0}};
        char *a = room[0] + draw(8);
        char *b = room[1] + draw(8);
        for (size_t at = 0; at < bytes; at += size) {
            const uint64_t first = draw_element(reduction.type, 0);
            memcpy(a + at, &first, size);
            memcpy(b + at, &(uint64_t){draw_element(reduction.type, first)}, size);
        }
        vb_reduce(reduction, room[2], a, b, bytes);
        vb_reduce_portably(reduction, (struct vb_operands){room[3], a, b, bytes});
        assert_true(memcmp(room[2], room[3], sizeof room[2]) == 0);
        for (size_t at = 0; at < bytes; at += size) {
            (reduction.type >= VB_SHARP_FP16 ? check_float : check_integer)(
                reduction, element_at(a + at, size), element_at(b + at, size),
                element_at(room[2] + at, size));
        }
    }
}

static void the_callers_rounding_mode_is_ignored_and_kept(VB_UNUSED void **state)
{
    const float one = 1;
    const float tiny = 0x1p-30F;
    float sum = 0;
    fesetround(FE_UPWARD);
    vb_reduce((struct vb_reduction){VB_SHARP_FP32, VB_SHARP_SUM}, &sum, &one, &tiny, sizeof sum);
    volatile float own = one;
    own += tiny;
    fesetround(FE_TONEAREST);
    assert_true(sum == 1 && own > 1);
}

struct planted {
    struct vb_graph graph;
    struct vb_aggregation tree;
    double values[MOST_MEMBERS];
};

static bool is_below(const struct planted *planted, uint32_t port, uint32_t up)
{
    const struct vb_aggregation *tree = &planted->tree;
    for (uint32_t edge = tree->members; port != up && edge < tree->count; edge++) {
        if (planted->graph.ports[tree->ups[edge]].node == vb_node_beyond(&planted->graph, port)) {
            return is_below(planted, tree->ups[edge], up);
        }
    }
    return port == up;
}

/* What a switch sends up, by its definition: each child's sum, as the members come upon them. */
static double sum_at(const struct planted *planted, uint32_t node)
{
    const struct vb_aggregation *tree = &planted->tree;
    bool is_added[MOST_MEMBERS] = {false};
    double sum = 0;
    for (uint32_t member = 0; member < tree->members; member++) {
        for (uint32_t edge = 0; edge < tree->count && !is_added[member]; edge++) {
            const uint32_t up = tree->ups[edge];
            if (vb_node_beyond(&planted->graph, up) != node ||
                !is_below(planted, tree->ups[member], up)) {
                continue;
            }
            double behind_port = 0;
            for (uint32_t other = member; other < tree->members; other++) {
                is_added[other] |= is_below(planted, tree->ups[other], up);
                behind_port += tree->ups[other] == up ? planted->values[other] : 0;
            }
            sum +=
                edge < tree->members ? behind_port : sum_at(planted, planted->graph.ports[up].node);
        }
    }
    return sum;
}

static void merges_follow_the_tree(VB_UNUSED void **state)
{
    uint32_t ups[MOST_MEMBERS + 20];
    struct planted planted = {.tree.ups = ups};
    const struct vb_graph *graph = &planted.graph;
    struct vb_aggregator aggregator;
    struct vb_error error;
    assert_true(
        vb_graph_load(&planted.graph, &(struct vb_graph_choice){.fabric = "fat-tree:4"}, &error));
    assert_true(vb_aggregator_init(&aggregator, graph));
    for (unsigned round = 0; round < 500; round++) {
        const uint32_t members = planted.tree.members = 1 + draw(MOST_MEMBERS);
        const uint32_t hosts = 1 + draw(graph->adapter_count);
        for (uint32_t member = 0; member < members; member++) {
            ups[member] = graph->nodes[draw(hosts)].first_port + 1;
            planted.values[member] = ldexp((double)draw(UINT64_MAX), -(int)draw(8));
        }
        uint32_t root = 0;
        do {
            root = draw(graph->node_count);
        } while (!vb_aggregation_grow(&aggregator, root, &planted.tree));
        const double expected = sum_at(&planted, root);

        struct vb_merge merges[MOST_MEMBERS];
        double sum = 0;
        assert_true(vb_aggregation_order(&aggregator, &planted.tree, merges));
        vb_reduce_along(
            (struct vb_reduction){VB_SHARP_FP64, VB_SHARP_SUM},
            &(struct vb_contributions){(char *)planted.values, sizeof sum, members, merges}, &sum,
            sizeof sum);
        assert_true(sum == expected);
    }
    vb_aggregator_free(&aggregator);
    vb_graph_free(&planted.graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_agree_with_arithmetic_and_each_other),
        cmocka_unit_test(the_callers_rounding_mode_is_ignored_and_kept),
        cmocka_unit_test(merges_follow_the_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
