/* `nccl-plugin-order FOLDER RANK SIZE [forever]` calls the plugin that NCCL_NET_PLUGIN names as
 * NCCL 2.28 does with one GPU on each host. Files in FOLDER stand for NCCL's bootstrap. */
#include "require.h"
#include "sharp/nccl/interface.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define STEPS 8 /* NCCL's buffers have this many slots. */
#define SLOT_FLOATS 32768
#define MESSAGES 40

static const struct nccl_net *net;
static const struct nccl_collnet *collnet;
static const char *folder;
static int rank;
static int size;
static float outgoing[STEPS][SLOT_FLOATS];
static float incoming[STEPS][SLOT_FLOATS];

static void print_log(enum nccl_log_level level, unsigned long subjects, const char *file, int line,
                      const char *format, ...)
{
    va_list arguments;
    printf("%s %lx %s:%d ", level == NCCL_LOG_WARN ? "WARN" : "INFO", subjects, file, line);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static void check(enum nccl_result result)
{
    if (result != NCCL_SUCCESS) {
        printf("result %d\n", result);
        exit(1);
    }
}

static void publish(const char *topic, const char *handle)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-%d", folder, topic, rank);
    FILE *file = fopen(path, "w");
    REQUIRE(file != NULL && fwrite(handle, NCCL_HANDLE_BYTES, 1, file) == 1 && fclose(file) == 0);
}

static void fetch(const char *topic, int owner, char *handle)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-%d", folder, topic, owner);
    for (bool is_whole = false; !is_whole; usleep(1000)) {
        FILE *file = fopen(path, "r");
        if (file != NULL) {
            is_whole = fread(handle, NCCL_HANDLE_BYTES, 1, file) == 1;
            fclose(file);
        }
    }
}

/* From nothing to a whole slot. */
static size_t floats_in(int message)
{
    return message % 5 == 0 ? SLOT_FLOATS : (size_t)(message - 1) * 811 % SLOT_FLOATS;
}

static float value_of(int owner, int message, size_t index)
{
    return (float)((owner + 1) * (int)((index + message) % 251));
}

static float *filled(int message)
{
    for (size_t index = 0; index < floats_in(message); index++) {
        outgoing[message % STEPS][index] = value_of(rank, message, index);
    }
    return outgoing[message % STEPS];
}

static void check_arrival(int message, int bytes, int owner)
{
    REQUIRE(bytes == (int)(floats_in(message) * sizeof(float)));
    for (size_t index = 0; index < floats_in(message); index++) {
        REQUIRE(incoming[message % STEPS][index] == value_of(owner, message, index));
    }
}

struct window {
    void *end;
    void *region;
    void *requests[STEPS];
    int posted;
    int done;
};

static bool has_room(const struct window *window, int total)
{
    return window->posted < total && window->posted < window->done + STEPS;
}

static bool oldest_is_done(struct window *window, enum nccl_result (*test)(void *, int *, int *),
                           int *bytes)
{
    int is_done = 0;
    if (window->done < window->posted) {
        check(test(window->requests[window->done % STEPS], &is_done, bytes));
    }
    window->done += is_done;
    return is_done;
}

static void pass_messages(struct window *out, struct window *in)
{
    while (out->done < MESSAGES || in->done < MESSAGES) {
        int bytes = -1;
        if (has_room(out, MESSAGES)) {
            void **request = &out->requests[out->posted % STEPS];
            check(net->send(out->end, filled(out->posted), floats_in(out->posted) * sizeof(float),
                            rank, out->region, NULL, request));
            out->posted += *request != NULL;
        }
        if (has_room(in, MESSAGES)) {
            void **request = &in->requests[in->posted % STEPS];
            *request = (void *)1; /* NCCL's hint that it could do without the completion. */
            check(net->receive(in->end, 1, &(void *){incoming[in->posted % STEPS]},
                               &(size_t){sizeof incoming[0]}, &(int){0}, &in->region,
                               &(void *){NULL}, request));
            in->posted += *request != NULL;
        }
        oldest_is_done(out, net->test, &bytes);
        if (oldest_is_done(in, net->test, &bytes)) {
            check_arrival(in->done - 1, bytes, (rank + size - 1) % size);
        } else {
            sched_yield();
        }
    }
}

static void use_ring(void *context, int device)
{
    char handle[NCCL_HANDLE_BYTES] = {0};
    struct window out = {0};
    struct window in = {0};
    void *listener = NULL;
    void *offload = NULL;
    check(net->listen(context, device, handle, &listener));
    publish("ring", handle);
    fetch("ring", (rank + 1) % size, handle);
    for (; out.end == NULL || in.end == NULL; usleep(200)) {
        if (out.end == NULL) {
            check(net->connect(context, device, handle, &out.end, &offload));
        }
        if (in.end == NULL) {
            check(net->accept(listener, &in.end, &offload));
        }
    }
    check(net->close_listener(listener));
    check(net->register_memory(out.end, outgoing, sizeof outgoing, NCCL_HOST_MEMORY, &out.region));
    check(net->register_memory(in.end, incoming, sizeof incoming, NCCL_HOST_MEMORY, &in.region));
    pass_messages(&out, &in);
    /* The last acknowledgements may still be on their way to the others. */
    publish("passed", handle);
    fetch("passed", (rank + size - 1) % size, handle);
    check(net->deregister_memory(out.end, out.region));
    check(net->deregister_memory(in.end, in.region));
    check(net->close_sender(out.end));
    check(net->close_receiver(in.end));
    puts("ring: right");
}

static void reduce_messages(struct window *window, int total)
{
    static const enum nccl_op ops[] = {NCCL_SUM, NCCL_MIN, NCCL_MAX};
    const int like_owners[] = {size * (size + 1) / 2 - 1, 0, size - 1};
    while (window->done < total) {
        const int next = window->posted;
        int bytes = -1;
        if (has_room(window, total)) {
            void **request = &window->requests[next % STEPS];
            check(collnet->all_reduce(window->end, filled(next), incoming[next % STEPS],
                                      floats_in(next), NCCL_FP32, ops[next % 3], window->region,
                                      window->region, request));
            window->posted += *request != NULL;
        } else if (!oldest_is_done(window, collnet->test, &bytes)) {
            sched_yield();
        } else {
            check_arrival(window->done - 1, bytes, like_owners[(window->done - 1) % 3]);
            if (window->done == MESSAGES) {
                puts("tree: right");
            }
        }
    }
}

static void use_tree(void *context, int device, int total)
{
    char(*handles)[NCCL_HANDLE_BYTES] = calloc(size, NCCL_HANDLE_BYTES);
    void **pointers = calloc(size, sizeof *pointers);
    struct window window = {0};
    void *listener = NULL;
    check(collnet->listen(context, device, handles[rank], &listener));
    publish("tree", handles[rank]);
    for (int owner = 0; owner < size; owner++) {
        fetch("tree", owner, pointers[owner] = handles[owner]);
    }
    check(collnet->connect(pointers, size, rank, listener, &window.end));
    check(collnet->close_listener(listener));
    free(pointers);
    free(handles);
    check(collnet->register_memory(window.end, outgoing, sizeof outgoing, NCCL_HOST_MEMORY,
                                   &window.region));
    /* NCCL has twelve types, of which the last two are fp8, and its operation 1 is the product. */
    for (int type = 0; type < 12; type++) {
        for (int op = 0; op < 4; op++) {
            int is_supported = -1;
            check(collnet->supports(type, op, &is_supported));
            REQUIRE(is_supported == (type < 10 && op != 1));
        }
    }
    reduce_messages(&window, total);
    check(collnet->deregister_memory(window.end, window.region));
    check(collnet->close_group(window.end));
}

/* Gives the last device. */
static int survey(void)
{
    int count = 0;
    int tree_count = 0;
    check(net->devices(&count));
    check(collnet->devices(&tree_count));
    REQUIRE(count > 0 && count == tree_count);
    for (int device = 0; device < count; device++) {
        struct nccl_properties own;
        struct nccl_properties tree;
        check(collnet->properties(device, &tree));
        check(net->properties(device, &own));
        REQUIRE(strcmp(own.name, tree.name) == 0 && own.memory_kinds == NCCL_HOST_MEMORY);
        REQUIRE(own.max_message_bytes > 0 && tree.max_collective_bytes > 0);
        printf("offers %s at %d Mb/s\n", own.name, own.speed_mbps);
    }
    return count - 1;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4);
    setlinebuf(stdout);
    folder = argv[1];
    rank = (int)strtol(argv[2], NULL, 10);
    size = (int)strtol(argv[3], NULL, 10);
    void *library = dlopen(getenv("NCCL_NET_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library != NULL);
    net = dlsym(library, "ncclNetPlugin_v11");
    collnet = dlsym(library, "ncclCollNetPlugin_v11");
    REQUIRE(net != NULL && collnet != NULL);

    void *context = NULL;
    void *tree_context = NULL;
    check(net->init(&context, 1, &(int){-1}, print_log, NULL));
    check(collnet->init(&tree_context, 1, print_log));
    const int device = survey();
    use_ring(context, device);
    use_tree(tree_context, device, argc > 4 ? INT_MAX - STEPS : MESSAGES);
    check(net->finalize(context));
    check(collnet->finalize(tree_context));
    return dlclose(library);
}
