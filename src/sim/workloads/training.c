/* One training step of a transformer, laid out as Megatron-LM does (Narayanan et al., SC 2021):
 * tensor parallelism innermost, then data, then the pipeline, which runs one forward and one
 * backward pass by turns. Values have 16 bits. */
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VALUE_BYTES 2
#define HIDDEN_PER_LAYER 128 /* A usual shape, with 12 x hidden x hidden parameters in a layer. */
#define USUAL_TOKENS 4096
#define USUAL_MICROBATCHES 8
#define BUCKETS 4               /* Gradients are reduced in so many parts, as they appear. */
#define EXPERTS_SHARE (2.0 / 3) /* Of the parameters: the feed-forward layers. */

/* The groups of one stage along one axis. */
struct axis {
    struct vb_group *groups;
    uint32_t count;
    uint32_t size;
    uint32_t *places; /* By group, the members' places in the stage, */
    uint32_t *ranks;  /* and their ranks. */
};

struct step {
    struct vb_job *job;
    struct vb_sim_model model;
    uint32_t width; /* The ranks of a stage. */
    uint32_t stage_layers;
    uint64_t forward_ps;
    uint64_t activation_bytes;
    uint32_t first_arrival;

    /* Of the stage being built. */
    uint32_t stage;
    const uint32_t *ranks;
    struct axis tensor, data, experts, replicas;
    uint32_t *gates;          /* By place: its last task, */
    uint32_t *gradient_gates; /* and that of its gradients. */
    uint32_t *scratch;
};

/* Members are `stride` apart. */
static struct axis make_axis(const struct step *step, uint32_t size, uint32_t stride)
{
    struct axis axis = {.count = step->width / size,
                        .size = size,
                        .places = vb_allocate(step->width, sizeof(uint32_t)),
                        .ranks = vb_allocate(step->width, sizeof(uint32_t))};
    axis.groups = vb_allocate(axis.count, sizeof *axis.groups);
    for (uint32_t group = 0; group < axis.count; group++) {
        for (uint32_t member = 0; member < size; member++) {
            const uint32_t place =
                group / stride * stride * size + group % stride + member * stride;
            axis.places[group * size + member] = place;
            axis.ranks[group * size + member] = step->ranks[place];
        }
        vb_group_init(&axis.groups[group], step->job->collectives, &axis.ranks[group * size], size);
    }
    return axis;
}

static void free_axis(struct axis *axis)
{
    for (uint32_t group = 0; group < axis->count; group++) {
        vb_group_free(&axis->groups[group]);
    }
    free(axis->groups);
    free(axis->places);
    free(axis->ranks);
}

static void run_along(struct step *step, const struct axis *axis, struct vb_collective asked,
                      uint32_t *gates)
{
    for (uint32_t group = 0; group < axis->count; group++) {
        const uint32_t *places = &axis->places[group * axis->size];
        struct vb_collective collective = asked;
        for (uint32_t member = 0; member < axis->size; member++) {
            step->scratch[member] = gates[places[member]];
        }
        /* With the choice left to it, it cannot fail. */
        vb_add_collective(step->job->collectives, &axis->groups[group], &collective, step->scratch,
                          step->job->error);
        for (uint32_t member = 0; member < axis->size; member++) {
            gates[places[member]] = step->scratch[member];
        }
    }
}

/* The join that a rank's input for a pass arrives at. */
static uint32_t arrival(const struct step *step, uint32_t stage, uint64_t batch, bool is_backward,
                        uint32_t place)
{
    const uint64_t pass = (stage * step->model.microbatches + batch) * 2 + is_backward;
    return step->first_arrival + (uint32_t)(pass * step->width) + place;
}

/* Each layer has two all-reduces among its tensor ranks, and two all-to-alls among its experts. */
static void add_layers(struct step *step, uint64_t batch, bool is_backward, uint32_t layers,
                       uint64_t time_ps)
{
    struct vb_program *program = step->job->program;
    for (uint32_t place = 0; place < step->width; place++) {
        const uint32_t compute = vb_add_compute(program, step->ranks[place], time_ps, 1);
        vb_add_edge(program, step->gates[place], compute, VB_AFTER);
        vb_add_edge(program, arrival(step, step->stage, batch, is_backward, place), compute,
                    VB_AFTER);
        step->gates[place] = compute;
    }
    const struct vb_collective sum = {VB_ALL_REDUCE, step->activation_bytes, .repeats = 2 * layers};
    const struct vb_collective tokens = {VB_ALL_TO_ALL, step->activation_bytes / step->model.tensor,
                                         .repeats = 2 * layers};
    run_along(step, &step->tensor, sum, step->gates);
    run_along(step, &step->experts, tokens, step->gates);
}

static void add_gradients(struct step *step, double share)
{
    struct vb_program *program = step->job->program;
    const double bytes = share * VALUE_BYTES * (double)step->model.parameters /
                         (double)(step->model.tensor * step->model.pipeline);
    const double experts = step->model.expert > 1 ? EXPERTS_SHARE : 0;
    for (uint32_t place = 0; place < step->width; place++) {
        const uint32_t ready = vb_add_join(program, step->ranks[place], 1);
        vb_add_edge(program, step->gates[place], ready, VB_AFTER);
        vb_add_edge(program, step->gradient_gates[place], ready, VB_AFTER);
        step->gradient_gates[place] = ready;
    }
    run_along(step, &step->data,
              (struct vb_collective){VB_ALL_REDUCE, .bytes = (uint64_t)(bytes * (1 - experts))},
              step->gradient_gates);
    if (experts != 0) {
        run_along(step, &step->replicas,
                  (struct vb_collective){VB_ALL_REDUCE, .bytes = (uint64_t)(bytes * experts)},
                  step->gradient_gates);
    }
}

static void pass_on(struct step *step, uint64_t batch, bool is_backward)
{
    struct vb_program *program = step->job->program;
    const uint32_t next = is_backward ? step->stage - 1 : step->stage + 1;
    for (uint32_t place = 0; next < step->model.pipeline && place < step->width; place++) {
        const struct vb_send send = {step->ranks[place],
                                     step->job->ranks[next * step->width + place],
                                     .bytes = step->activation_bytes / step->model.tensor};
        const struct vb_tasks tasks = vb_add_send(program, send);
        vb_add_edges(program, vb_one(step->gates[place]), tasks, VB_AFTER);
        vb_add_edges(program, tasks, vb_one(arrival(step, next, batch, is_backward, place)),
                     VB_AFTER);
    }
}

/* A backward pass takes twice a forward one. The last yields its gradients as it goes. */
static void add_pass(struct step *step, uint64_t batch, bool is_backward)
{
    const bool is_last = is_backward && batch + 1 == step->model.microbatches;
    const uint32_t parts = is_last ? (uint32_t)vb_min(BUCKETS, step->stage_layers) : 1;
    for (uint32_t part = 0; part < parts; part++) {
        add_layers(step, batch, is_backward,
                   (uint32_t)vb_part_bytes(step->stage_layers, parts, part),
                   vb_part_bytes(step->forward_ps << is_backward, parts, part));
        if (is_last) {
            add_gradients(step, 1.0 / parts);
        }
    }
    pass_on(step, batch, is_backward);
}

static void add_stage(struct step *step)
{
    const uint32_t tensor = (uint32_t)step->model.tensor;
    const uint32_t expert = (uint32_t)step->model.expert;
    const uint64_t batches = step->model.microbatches;
    const uint64_t ahead = step->model.pipeline - 1 - step->stage;
    step->ranks = &step->job->ranks[step->stage * step->width];
    step->tensor = make_axis(step, tensor, 1);
    step->data = make_axis(step, (uint32_t)step->model.data, tensor);
    step->experts = make_axis(step, expert, tensor);
    step->replicas = make_axis(step, (uint32_t)step->model.data / expert, tensor * expert);
    memset(step->gates, 0xff, step->width * sizeof *step->gates);
    memset(step->gradient_gates, 0xff, step->width * sizeof *step->gradient_gates);
    for (uint64_t turn = 0; turn < batches + ahead && step->job->program->wanted_bytes == 0;
         turn++) {
        if (turn < batches) {
            add_pass(step, turn, false);
        }
        if (turn >= ahead) {
            add_pass(step, turn - ahead, true);
        }
    }
    free_axis(&step->tensor);
    free_axis(&step->data);
    free_axis(&step->experts);
    free_axis(&step->replicas);
}

static bool complete_model(const struct vb_job *job, struct vb_sim_model *model)
{
    if (model->parameters == 0) {
        return vb_fail_usage(job->error, "training needs --parameters, such as 70B");
    }
    const double squares = (double)model->parameters / 12;
    const double usual_layers = model->hidden != 0
                                    ? squares / (double)(model->hidden * model->hidden)
                                    : cbrt(squares / HIDDEN_PER_LAYER / HIDDEN_PER_LAYER);
    model->layers =
        vb_or_default(model->layers, (uint64_t)fmin(ceil(usual_layers), VB_SIM_LAYERS_MAX));
    model->hidden =
        vb_or_default(model->hidden, (uint64_t)ceil(sqrt(squares / (double)model->layers)));
    model->tensor = vb_or_default(model->tensor, 1);
    model->pipeline = vb_or_default(model->pipeline, 1);
    model->expert = vb_or_default(model->expert, 1);
    model->data = vb_or_default(model->data, job->rank_count / (model->tensor * model->pipeline));
    model->tokens = vb_or_default(model->tokens, USUAL_TOKENS);
    model->microbatches = vb_or_default(model->microbatches, USUAL_MICROBATCHES);
    if (model->tensor * model->pipeline * model->data != job->rank_count) {
        return vb_fail_usage(job->error,
                             "--tensor %" PRIu64 " times --pipeline %" PRIu64
                             " times --data %" PRIu64 " is not the job's %u GPUs",
                             model->tensor, model->pipeline, model->data, job->rank_count);
    }
    if (model->pipeline > model->layers) {
        return vb_fail_usage(job->error, "--pipeline has more stages than the %" PRIu64 " layers",
                             model->layers);
    }
    return model->data % model->expert == 0 ||
           vb_fail_usage(job->error, "--expert must divide --data, which is %" PRIu64, model->data);
}

/* A forward pass makes two operations for each parameter and token. */
static double forward_ps(const struct vb_job *job, const struct vb_sim_model *model)
{
    const double flops = model->tflops != 0
                             ? 1e12 * (double)model->tflops
                             : vb_rank_gpu(job->program->cluster, job->ranks[0])->flops;
    return 2 * (double)model->parameters * (double)model->tokens /
           (double)(model->tensor * model->pipeline) / flops * VB_PS_PER_S;
}

bool vb_build_training(struct vb_job *job)
{
    struct step step = {.job = job, .model = job->asked->model};
    const struct vb_sim_model *model = &step.model;
    if (!complete_model(job, &step.model)) {
        return false;
    }
    const uint64_t turns = model->microbatches + model->pipeline - 1;
    if (3 * forward_ps(job, model) * (double)turns > (double)VB_PROGRAM_PS_MAX / 2) {
        return vb_fail_usage(job->error,
                             "the step would compute for weeks, past the clock's limit");
    }
    const uint64_t passes = 2 * model->microbatches * job->rank_count;
    if (!vb_program_expect(job->program, 2 * (double)passes)) {
        return true;
    }
    step.width = job->rank_count / (uint32_t)model->pipeline;
    step.stage_layers = (uint32_t)((model->layers + model->pipeline - 1) / model->pipeline);
    step.forward_ps = (uint64_t)forward_ps(job, model);
    step.activation_bytes = model->tokens * model->hidden * VALUE_BYTES;
    step.first_arrival = (uint32_t)job->program->task_count;
    step.gates = vb_allocate(3 * (size_t)step.width, sizeof *step.gates);
    step.gradient_gates = step.gates + step.width;
    step.scratch = step.gradient_gates + step.width;
    for (uint64_t index = 0; index < passes; index++) {
        const uint64_t stage = index / (passes / model->pipeline);
        vb_add_join(job->program, job->ranks[stage * step.width + index % step.width], 1);
    }
    for (; step.stage < model->pipeline; step.stage++) {
        add_stage(&step);
    }
    free(step.gates);
    job->result->compute_ps = 3 * step.forward_ps * turns;
    return true;
}
