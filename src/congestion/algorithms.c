#include "congestion/algorithms.h"

#include <dlfcn.h>
#include <string.h>
#include <strings.h>

const struct vb_cc_algorithm vb_cc_none = {.version = VB_CC_VERSION, .name = "none"};

static bool check_plugin(const struct vb_cc_algorithm *algorithm, const char *path,
                         struct vb_error *error)
{
    if (algorithm == NULL) {
        return vb_fail_usage(error, "%s does not define verbena_cc (see verbena/cc.h)", path);
    }
    if (algorithm->version != VB_CC_VERSION) {
        return vb_fail_usage(error, "%s is for version %u of verbena/cc.h, and this is version %d",
                             path, algorithm->version, VB_CC_VERSION);
    }
    if (algorithm->state_bytes > VB_CC_MAX_STATE_BYTES) {
        return vb_fail_usage(error, "%s wants %u bytes of state for each flow; the limit is %d",
                             path, algorithm->state_bytes, VB_CC_MAX_STATE_BYTES);
    }
    return algorithm->name != NULL || vb_fail_usage(error, "%s gives verbena_cc no name", path);
}

static const struct vb_cc_algorithm *load(const char *path, struct vb_error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        vb_fail_usage(error, "cannot load a congestion-control plugin: %s", dlerror());
        return NULL;
    }
    const struct vb_cc_algorithm *algorithm = dlsym(library, "verbena_cc");
    if (!check_plugin(algorithm, path, error)) {
        dlclose(library);
        return NULL;
    }
    return algorithm;
}

const struct vb_cc_algorithm *vb_cc_find(const char *name, struct vb_error *error)
{
    static const struct vb_cc_algorithm *const built_in[] = {
        &vb_cc_none, &vb_cc_dcqcn, &vb_cc_swift, &vb_cc_hpcc, &vb_cc_nscc, &vb_cc_ib};
    if (strchr(name, '/') != NULL) {
        return load(name, error);
    }
    for (size_t i = 0; i < VB_COUNT(built_in); i++) {
        if (strcasecmp(name, built_in[i]->name) == 0) {
            return built_in[i];
        }
    }
    vb_fail_usage(error,
                  "no congestion control is named '%s': choose none, dcqcn, swift, hpcc, nscc or "
                  "ib, or give a plugin's path, such as ./mine.so",
                  name);
    return NULL;
}

void vb_cc_start(const struct vb_cc_algorithm *algorithm, struct vb_cc_flow *flow,
                 struct vb_cc_path path, uint64_t now_ps)
{
    memset(flow, 0, vb_cc_flow_bytes(algorithm));
    flow->path = path;
    flow->rate_bps = path.line_rate_bps;
    flow->window_bytes = VB_CC_UNLIMITED;
    flow->timer_ps = VB_CC_NEVER;
    if (algorithm->start != NULL) {
        algorithm->start(flow, now_ps);
    }
}
