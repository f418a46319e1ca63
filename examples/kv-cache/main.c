/* Moves a language model's KV cache from the host that has read the prompt (prefill) to the host
 * that will write the answer (decode), over UCX. Nothing here is particular to Verbena. */
#include "channel.h"
#include "gpu.h"
#include "sides.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE                                                                     \
    "usage: kv-cache [OPTIONS] prefill | decode HOST\n"                           \
    "  either side:  --memory host|cuda  --port N  --seed N (the same on both)\n" \
    "  prefill:      --requests N  --layers N  --blocks N  --block-kib N"

struct settings {
    struct cache cache;
    uint32_t requests;
    unsigned port;
    const char *prefill_host; /* NULL on that host itself. */
};

static uint32_t number(const char *option, const char *text, uint32_t most)
{
    char *end = NULL;
    const long long value = strtoll(text, &end, 10);
    if (*end != '\0' || value < 1 || value > most) {
        errx(2, "%s takes a number from 1 to %u, not '%s'", option, most, text);
    }
    return (uint32_t)value;
}

static void take_option(struct settings *settings, int option, const char *text)
{
    struct cache *cache = &settings->cache;
    switch (option) {
    case 'm':
        if (strcmp(text, "host") != 0 && strcmp(text, "cuda") != 0) {
            errx(2, "--memory takes host or cuda, not '%s'", text);
        }
        cache->memory_type = text[0] == 'h' ? UCS_MEMORY_TYPE_HOST : UCS_MEMORY_TYPE_CUDA;
        break;
    case 'p':
        settings->port = number("--port", text, UINT16_MAX);
        break;
    case 's':
        cache->seed = number("--seed", text, UINT32_MAX);
        break;
    case 'r':
        settings->requests = number("--requests", text, UINT32_MAX);
        break;
    case 'l':
        cache->shape.layers = number("--layers", text, MAX_LAYERS);
        break;
    case 'b':
        cache->shape.blocks = number("--blocks", text, MAX_BLOCKS);
        break;
    case 'k':
        cache->shape.block_kib = number("--block-kib", text, MAX_BLOCK_KIB);
        break;
    default:
        errx(2, USAGE);
    }
}

static struct settings read_arguments(int argc, char **argv)
{
    const struct option options[] = {
        {"memory", required_argument, NULL, 'm'},    {"port", required_argument, NULL, 'p'},
        {"seed", required_argument, NULL, 's'},      {"requests", required_argument, NULL, 'r'},
        {"layers", required_argument, NULL, 'l'},    {"blocks", required_argument, NULL, 'b'},
        {"block-kib", required_argument, NULL, 'k'}, {0},
    };
    /* A block: 16 tokens, each with a key and a value for 8 heads of 128 two-byte numbers. */
    struct settings settings = {
        .cache = {.shape = {.layers = 32, .blocks = 8, .block_kib = 64},
                  .memory_type = UCS_MEMORY_TYPE_HOST,
                  .seed = 1},
        .requests = 4,
        .port = 5600,
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        take_option(&settings, option, optarg);
    }
    if (argc - optind == 2 && strcmp(argv[optind], "decode") == 0) {
        settings.prefill_host = argv[optind + 1];
    } else if (argc - optind != 1 || strcmp(argv[optind], "prefill") != 0) {
        errx(2, USAGE);
    }
    return settings;
}

int main(int argc, char **argv)
{
    struct settings settings = read_arguments(argc, argv);
    setlinebuf(stdout);
    /* The GPU comes first, but a UCX that could not use it is the more useful complaint. */
    const bool on_gpu = settings.cache.memory_type == UCS_MEMORY_TYPE_CUDA;
    const char *gpu_problem = on_gpu ? gpu_open() : NULL;
    struct worker worker = worker_open(settings.cache.memory_type);
    if (gpu_problem != NULL) {
        errx(1, "%s", gpu_problem);
    }
    if (settings.prefill_host == NULL) {
        worker.channel = channel_accept(settings.port);
        prefill(&worker, &settings.cache, settings.requests);
    } else {
        worker.channel = channel_connect(settings.prefill_host, settings.port);
        decode(&worker, &settings.cache);
    }
    worker_close(&worker);
    return 0;
}
