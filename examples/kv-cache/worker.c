#include "worker.h"

#include <err.h>
#include <poll.h>
#include <unistd.h>

void require_ok(ucs_status_t status, const char *what)
{
    if (status != UCS_OK) {
        errx(1, "%s: %s", what, ucs_status_string(status));
    }
}

struct worker worker_open(ucs_memory_type_t memory_type)
{
    const ucp_params_t needs = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
    };
    struct worker worker = {.channel = -1};
    require_ok(ucp_init(&needs, NULL, &worker.context), "ucp_init");

    ucp_context_attr_t facts = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    require_ok(ucp_context_query(worker.context, &facts), "ucp_context_query");
    if ((facts.memory_types & UCS_BIT(memory_type)) == 0) {
        errx(1,
             "UCX %s offers no CUDA memory. That takes a build with CUDA support, NVIDIA's driver "
             "and a GPU, and cuda_copy in UCX_TLS if that is set",
             ucp_get_version_string());
    }
    const ucp_worker_params_t defaults = {0};
    require_ok(ucp_worker_create(worker.context, &defaults, &worker.handle), "ucp_worker_create");
    return worker;
}

void worker_close(struct worker *worker)
{
    close(worker->channel);
    ucp_worker_destroy(worker->handle);
    ucp_cleanup(worker->context);
}

bool worker_step(const struct worker *worker)
{
    if (ucp_worker_progress(worker->handle) != 0) {
        return true;
    }
    const ucs_status_t status = ucp_worker_arm(worker->handle);
    if (status == UCS_ERR_BUSY) { /* Something came in between. */
        return true;
    }
    require_ok(status, "ucp_worker_arm");
    struct pollfd sources[] = {{-1, POLLIN, 0}, {worker->channel, POLLRDHUP, 0}};
    require_ok(ucp_worker_get_efd(worker->handle, &sources[0].fd), "ucp_worker_get_efd");
    poll(sources, 2, -1);
    /* What the other side sent before it went is still to be taken. */
    return sources[1].revents == 0 || ucp_worker_progress(worker->handle) != 0;
}

void worker_finish(const struct worker *worker, ucs_status_ptr_t operation, const char *what)
{
    if (!UCS_PTR_IS_PTR(operation)) {
        require_ok(UCS_PTR_STATUS(operation), what);
        return;
    }
    while (ucp_request_check_status(operation) == UCS_INPROGRESS) {
        if (!worker_step(worker)) {
            errx(1, "%s: the other side has gone", what);
        }
    }
    require_ok(ucp_request_check_status(operation), what);
    ucp_request_free(operation);
}
