#include "live/fabric/grant.h"

#include <stdlib.h>
#include <string.h>

struct vb_host vb_host_as_granted(const struct vb_fabric *fabric, uint32_t host)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct vb_host granted = *vb_fabric_host(fabric, host);
    const char *name = getenv(VB_ENV_DEVICE);
    if (name == NULL || *name == '\0') {
        return granted;
    }
    for (uint32_t i = 0; i < granted.adapter_count; i++) {
        if (strcmp(vb_fabric_adapter(fabric, granted.first_adapter + i)->name, name) == 0) {
            granted.first_adapter += i;
            granted.adapter_count = 1;
            return granted;
        }
    }
    if (!atomic_flag_test_and_set(&warned)) {
        vb_warn("%s has no device '%.100s', which %s names", granted.name, name, VB_ENV_DEVICE);
    }
    granted.adapter_count = 0;
    return granted;
}
